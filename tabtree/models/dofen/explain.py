"""What a trained DOFEN attends to: its trees' weights, and the columns behind them."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabtree.core.contract import find_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows
from tabtree.data.encoding.layout import Arrays, Inputs
from tabtree.errors import InputError
from tabtree.models.dofen.predictor import Predictor
from tabtree.training.batches import gather, length_of

_CHUNK_ROWS = 1024  # whose weights, one for every tree, are held at a time


def predictors_of(model: TrainedModel) -> list[Predictor]:
    """Returns a `Predictor` for each model of a bag, or for the only model."""
    cls = getattr(find_model(model.name), "Predictor", None)
    if not (isinstance(cls, type) and issubclass(cls, Predictor)):
        raise InputError(
            f"This needs a 'dofen' model, or one built on it, but got a {model.name!r} one."
        )
    return [cls.of(member.fitted) for member in model.bags]


def tree_weights(model: TrainedModel, inputs: Inputs) -> np.ndarray:
    """Computes the weight w that each tree gives itself for each row, before any softmax.

    Args:
        model: A trained DOFEN or Grove.
        inputs: Rows, as the model's `predict` takes them.

    Returns:
        An array [rows, trees, heads]. In a bag, the models' trees follow one another.
    """
    predictors = predictors_of(model)
    return _by_chunk(model, inputs, lambda rows: _weights(predictors, rows))


def tree_shares(model: TrainedModel, inputs: Inputs) -> np.ndarray:
    """Returns the softmax of the trees' weights, as [rows, trees]. Each row sums to one."""
    predictors = predictors_of(model)
    shares = _by_chunk(
        model, inputs, lambda rows: np.hstack([p.tree_shares(rows) for p in predictors])
    )
    return shares / len(predictors)


def feature_importance(model: TrainedModel, inputs: Inputs) -> pd.DataFrame:
    """Computes the paper's importance: each column's share of the conditions, by tree weight.

    A tree counts by the softmax of its weight for the row, and each of its conditions has an
    equal part. Grove's oblique condition divides its part among the columns that it mixes.

    Args:
        model: A trained DOFEN or Grove.
        inputs: Rows, as the model's `predict` takes them.

    Returns:
        A frame [rows, columns] whose rows sum to one. Its `mean()` is the overall importance.
    """
    predictors, names = predictors_of(model), model.feature_names
    usages = [predictor.column_usage(len(names)) for predictor in predictors]

    def importance(rows: Arrays) -> np.ndarray:
        pairs = zip(predictors, usages, strict=True)
        return np.mean([predictor.tree_shares(rows) @ usage for predictor, usage in pairs], axis=0)

    return pd.DataFrame(_by_chunk(model, inputs, importance), columns=names)


def tree_statistics(
    model: TrainedModel, inputs: Inputs, groups: ArrayLike | None = None
) -> pd.DataFrame:
    """Summarises each tree's weight over some rows. The heads are averaged.

    Args:
        model: A trained DOFEN or Grove.
        inputs: Rows, as the model's `predict` takes them.
        groups: A value for each row, such as its class.

    Returns:
        A frame with a row for each tree. `columns` names the column of each of its conditions;
        Grove's oblique condition comes last, under the column that weighs most in its mix. `mean`
        and `deviation` describe the tree's weight, and `mean[GROUP]` is its mean in one group.
    """
    predictors, rows = predictors_of(model), model.as_rows(inputs)
    n_rows = count_rows(rows)
    codes, names = pd.factorize(np.zeros(n_rows) if groups is None else np.asarray(groups), True)
    if len(codes) != n_rows or not n_rows or codes.min() < 0:
        raise InputError(f"Expected rows, and a group for each of the {n_rows}.")

    sums, squares = np.zeros(1), np.zeros(1)  # become [groups, trees, heads] and [trees, heads]
    for chunk, chunk_codes in _chunks((model.encoder.encode(rows), codes)):
        weights = _weights(predictors, chunk).astype(np.float64)
        sums = sums + np.tensordot(np.eye(len(names))[chunk_codes].T, weights, axes=1)
        squares = squares + np.square(weights).sum(axis=0)
    mean = sums.sum(axis=0) / n_rows
    deviation = np.sqrt(np.maximum(squares / n_rows - np.square(mean), 0))

    columns = np.concatenate([predictor.tree_columns() for predictor in predictors])
    table = {
        "columns": [tuple(tree) for tree in np.array(model.feature_names)[columns].tolist()],
        "mean": mean.mean(axis=1),
        "deviation": deviation.mean(axis=1),
    }
    if groups is not None:
        for name, total, count in zip(names, sums, np.bincount(codes), strict=True):
            table[f"mean[{name}]"] = total.mean(axis=1) / count
    return pd.DataFrame(table).rename_axis("tree")


def _weights(predictors: list[Predictor], rows: Arrays) -> np.ndarray:
    return np.hstack([predictor.tree_weights(rows) for predictor in predictors])


def _by_chunk(
    model: TrainedModel, inputs: Inputs, function: Callable[[Arrays], np.ndarray]
) -> np.ndarray:
    return model.map_encoded(lambda rows: np.concatenate([*map(function, _chunks(rows))]), inputs)


def _chunks(arrays: Arrays | tuple) -> Iterator:
    for start in range(0, length_of(arrays), _CHUNK_ROWS):
        yield gather(arrays, slice(start, start + _CHUNK_ROWS))
