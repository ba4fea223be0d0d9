"""How far each column moves a prediction, for models with no importance of their own."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from tabtree.data.encoding.tables import TableEncoder
from tabtree.models.contract import find_model
from tabtree.models.trained import TrainedModel

_MAX_CATEGORIES = 8  # tried in place of a row's own
_ROWS_AT_A_TIME = 2048


def column_effects(model: TrainedModel, inputs: Any) -> np.ndarray:
    """[rows, columns]: the summed absolute change in the outputs when one column is neutral.

    Neutral is the training median of a number, each of some categories in turn for a category,
    and zero for a sparse value or a pixel.
    """
    encoded = jax.tree.map(np.asarray, model.encoder.encode(inputs))
    predict, fitted = find_model(model.name).predict, model.fitted
    outputs = predict(fitted, encoded)
    effects, rows = np.zeros((len(outputs), fitted.layout.n_columns)), np.arange(len(outputs))
    variants = _variants(model, encoded)
    while group := list(itertools.islice(variants, max(1, _ROWS_AT_A_TIME // len(rows)))):
        columns, shares, changed = zip(*group, strict=True)
        found = predict(fitted, jax.tree.map(lambda *parts: np.concatenate(parts), *changed))
        moves = np.abs(found.reshape(len(group), *outputs.shape) - outputs).sum(axis=2)
        for column, share, move in zip(columns, shares, moves, strict=True):
            effects[rows, column] += share * move
    return effects


def _variants(model: TrainedModel, encoded: dict) -> Iterator[tuple[Any, float, dict]]:
    """The column that is changed (one for all rows, or one each), a weight, and the new rows."""

    def changed(name: str, place: int, value: float) -> dict:
        array = encoded[name].copy()
        array.reshape(len(array), -1)[:, place] = value
        return {**encoded, name: array}

    encoder, layout = model.encoder, model.encoder.layout
    if isinstance(encoder, TableEncoder):
        (medians,) = encoder.scaler.transform(encoder.scaler.medians[None], model.feature_names)
        for place, median in enumerate(medians):
            yield place, 1, changed("numeric", place, median)
        for place, count in enumerate(layout.cardinalities):
            codes = np.linspace(1, count - 1, min(count - 1, _MAX_CATEGORIES)).astype(int)
            for code in codes:
                yield layout.n_numeric + place, 1 / len(codes), changed("categorical", place, code)
    elif "indices" in encoded:
        for place in np.flatnonzero(encoded["values"].any(axis=0)).tolist():
            yield encoded["indices"][:, place], 1, changed("values", place, 0)
    else:
        for place in range(layout.n_numeric):
            yield place, 1, changed("pixels", place, 0)
