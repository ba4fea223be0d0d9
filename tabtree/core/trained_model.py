"""A model together with its preprocessing: the user's values in, the user's labels out.

`fitting.fit_model` makes one.
"""

import dataclasses
import operator
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabtree._utils.names import Name
from tabtree.core import bags, model_file
from tabtree.core.calibration import Calibration, HeldOut, blocks_of
from tabtree.core.contract import Fitted, find_model
from tabtree.core.forward import Predict
from tabtree.core.learned_rows import LearnedRows
from tabtree.core.scores import ALL_SCORES, printed_scores
from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding.layout import Arrays, Encoded, Encoder, Inputs
from tabtree.data.encoding.molecule_rows import rows_for
from tabtree.data.encoding.targets import TargetEncoder, Targets
from tabtree.data.examples import Examples, checked_weights, require_same_length
from tabtree.errors import InputError
from tabtree.explain import shapley
from tabtree.layers.twins import twins_may_run
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import TASKS

_UNSAVED = ("held_out_by", "learned_rows")
_MAX_ENCODED_VALUES = 2**23  # at a time, when predicting


class _Prepared(NamedTuple):
    """Holds a model's function of encoded rows, with what it was made from."""

    predict: Predict
    leaves: list[np.ndarray]  # of the variables
    has_twins: bool

    def is_current(self, leaves: list[np.ndarray]) -> bool:
        """Returns whether the variables are still these very arrays, and twins as they were."""
        are_same = len(leaves) == len(self.leaves) and all(map(operator.is_, leaves, self.leaves))
        return are_same and self.has_twins == twins_may_run()


@dataclass(frozen=True)
class TrainedModel:
    """A fitted model with its preprocessing, as a model file holds it.

    It is an estimator's `model_`, and what `tabtree.load` returns for the file of a run. It matches
    a table's columns by name, in any order.

    Attributes:
        name: The model's name, such as "dofen", or the dotted name of a user's.
        config: Its settings.
        encoder: Turns the user's inputs into arrays.
        target_encoder: Turns targets into class numbers or standardised values, and back.
        variables: All that was learned or drawn at random, as nested dictionaries of arrays. An
            array may be replaced, but a prediction makes it read-only.
        notes: JSON about where the model came from, such as an estimator's history.
        calibration: Corrects the probabilities, or gives the intervals.
        background: Encoded rows, shuffled column by column, that attributions start from.
        held_out_by: For a bag that was fitted once, int [training rows]: the number of the model
            that did not train on each row, or −1. It is not saved.
        learned_rows: The rows that a network has trained on, for a warm start. It is not saved.
    """

    name: str
    config: Any
    encoder: Encoder
    target_encoder: TargetEncoder
    variables: Variables
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    calibration: Calibration = dataclasses.field(default_factory=Calibration)
    background: Arrays = dataclasses.field(default_factory=dict)
    held_out_by: np.ndarray | None = dataclasses.field(default=None, repr=False)
    learned_rows: LearnedRows | None = dataclasses.field(default=None, repr=False)

    @property
    def fitted(self) -> Fitted[Any]:
        """What the model's own `predict` takes."""
        targets = self.target_encoder
        task = TASKS[targets.kind](targets.n_outputs, named_loss=self.config.named_loss)
        return Fitted(self.config, task, self.encoder.layout, self.variables)

    @property
    def bags(self) -> list[Self]:
        """The models that a bag averages, without its calibration. Of no bag, only itself."""
        if not bags.is_bag(self.config):
            return [self]
        plain = dataclasses.replace(
            self, calibration=Calibration(), held_out_by=None, learned_rows=None
        )
        return [
            dataclasses.replace(plain, config=member.config, variables=member.variables)
            for member in bags.members_of(self.fitted)
        ]

    @property
    def classes_(self) -> np.ndarray:
        """The class, or the label's name, that each column of `predict_proba` stands for."""
        return self.target_encoder.labels

    @property
    def feature_names(self) -> list[str]:
        """The columns that the model uses: numbers, parts of dates, and then categories."""
        return self.encoder.feature_names

    @property
    def input_names(self) -> list[str]:
        """All the columns that training was given, in its order."""
        return getattr(self.encoder, "input_names", None) or self.feature_names

    def by_column(self, by_feature: ArrayLike) -> pd.Series:
        """Adds up a value for each of `feature_names`, so that a date's parts count as the date."""
        names = getattr(self.encoder, "source_names", self.feature_names)
        return pd.Series(np.asarray(by_feature), names).groupby(level=0, sort=False).sum()

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Predicts each row's class or value.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows], or for several targets [rows, targets], in the user's own labels or units.
        """
        return self.target_encoder.decode(self.outputs(inputs))

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        """Predicts the probability of each class or label.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows, classes], in the order of `classes_`.
        """
        if not self.fitted.task.gives_probabilities:
            raise InputError("A regression model gives no probabilities.")
        return self.outputs(inputs)

    def predict_interval(self, inputs: Inputs, coverage: float = 0.9) -> np.ndarray:
        """Predicts a conformal interval for each row, whose width and skew depend on the row.

        Args:
            inputs: Rows of the kind that the model was fitted on.
            coverage: The share of new rows' targets that should lie between the ends.

        Returns:
            [rows, 2], or for several targets [rows, targets, 2]: the lower and the upper end.
        """
        if self.fitted.task.gives_probabilities:
            raise InputError("Intervals are for regression. A classifier has `predict_proba`.")

        def standardised_ends(encoded: Encoded) -> np.ndarray:
            return self.calibration.interval(self.predict_encoded(encoded), encoded, coverage)

        lower_and_upper = np.moveaxis(self._map_readable(standardised_ends, inputs), -1, 0)
        ends = np.stack([self.target_encoder.decode(end) for end in lower_and_upper], axis=-1)
        if (limits := self.calibration.limits) is None:
            return ends
        return ends.clip(limits[:, :1], limits[:, 1:])

    def attributions(self, inputs: Inputs, background: Inputs | None = None) -> Any:
        """Returns each column's signed part in each prediction, as Shapley values.

        Args:
            inputs: The rows to explain.
            background: Rows that stand in for the columns left out. By default the model's own.

        Returns:
            A `shap.Explanation` if shap is installed, and otherwise `shapley.Attributions`.
        """
        return shapley.attributions(self, inputs, background).for_shap()

    def embed(self, inputs: Inputs) -> np.ndarray:
        """Returns the representation that the model's head reads.

        Args:
            inputs: Rows of the kind that the model was fitted on.

        Returns:
            [rows, width]. The embeddings of a bag's models lie side by side.
        """
        embed = getattr(find_model(self.name), "embed", None)
        if embed is None:
            raise InputError(f"The model {self.name!r} has no `embed`.")
        members = bags.members_of(self.fitted)
        return self.map_encoded(lambda rows: np.hstack([embed(m, rows) for m in members]), inputs)

    def evaluate(
        self, inputs: Inputs, targets: Targets, metrics: Iterable[str] = ()
    ) -> dict[str, float]:
        """Scores the model on some rows.

        Args:
            inputs: Rows of the kind that the model was fitted on.
            targets: Their true classes or values.
            metrics: Further scores: any that `tabtree fit` prints, or scikit-learn's scorers.

        Returns:
            By name, the task's own scores and those of `metrics` that these rows define.
        """
        outputs = self.outputs(inputs)
        require_same_length(Examples(outputs, targets))
        return self.score_outputs(outputs, targets, metrics)

    def score_outputs(
        self,
        outputs: np.ndarray,
        targets: Targets,
        metrics: Iterable[str] = (),
        weights: np.ndarray | None = None,
    ) -> dict[str, float]:
        """Returns what `evaluate` does, for `outputs` [rows, outputs] and any weights [rows]."""
        task, encoder = self.fitted.task, self.target_encoder
        rows, names = Rows(None, encoder.encode(targets), weights), list(map(Name.of, metrics))
        scorers = tuple(name for name in names if name not in ALL_SCORES)
        units = encoder.spread, encoder.centre
        problem = Problem(task, self.encoder.layout, rows, None, *units, scorers)
        scores = problem.score(outputs, rows, strict=True)
        if wanted := ALL_SCORES.intersection(names) - scores.keys():
            printed = printed_scores(task, outputs, rows.targets, weights, encoder.spread)
            scores |= {name: value for name, value in printed.items() if name in wanted}
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which `tabtree.load` opens.

        Args:
            path: Where to write it. A file that is there is replaced.
        """
        stored = {
            name: value for name, value in self.__getstate__().items() if name not in _UNSAVED
        }
        model_file.write(Path(path), **stored)

    def __getstate__(self) -> dict[str, Any]:
        """Returns what a pickle or a copy keeps: the fields, and not what `_predict` prepared."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a model file. It runs no code that the file names."""
        return cls(*model_file.read(Path(path)))

    def require(self, name: str, takes_bags: bool = False) -> None:
        """Raises an `InputError` unless this is the model `name`, and no bag if none is taken."""
        if self.name != name:
            raise InputError(f"This needs a {name!r} model, but got a {self.name!r} one.")
        if bags.is_bag(self.config) and not takes_bags:
            raise InputError(
                f"This works on one model, but got a bag of {self.config.n_bags}. Give it one of "
                "the model's `bags`."
            )

    def with_variables(self, variables: Variables) -> Self:
        """Returns a copy that has these variables."""
        return dataclasses.replace(self, variables=jax.tree.map(np.array, variables))

    def with_intervals(self, examples: Examples, predictions: np.ndarray) -> Self:
        """Returns a copy of a regressor whose intervals come from another fit's errors.

        Args:
            examples: Rows that the other fit did not train on.
            predictions: What it predicted for them, in the targets' units.
        """
        outputs = self.target_encoder.encode(predictions)
        rows = encode_examples(examples, self.encoder, self.target_encoder)
        held_out = HeldOut(rows, outputs, blocks_of(examples))
        calibration = Calibration.for_intervals(held_out, self.calibration.limits)
        return dataclasses.replace(self, calibration=calibration)

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """Returns [rows, outputs]: probabilities, or standardised values."""
        return self._map_readable(self.predict_encoded, inputs)

    def predict_encoded(self, encoded: Encoded) -> np.ndarray:
        """Returns what `outputs` does, for rows that are already encoded."""
        return self.calibration.apply(self.fitted.task, self._predict(encoded))

    @property
    def _predict(self) -> Predict:
        """The mean of the bag. It is prepared on first use, and again if a variable is replaced."""
        leaves, prepared = jax.tree.leaves(self.variables), vars(self).get("_prepared")
        if prepared is None or not prepared.is_current(leaves):
            predict = bags.predictor(find_model(self.name), bags.members_of(self.fitted))
            prepared = vars(self)["_prepared"] = _Prepared(predict, leaves, twins_may_run())
        return prepared.predict

    def map_encoded(self, function: Callable[[Encoded], np.ndarray], inputs: Inputs) -> np.ndarray:
        """Applies `function` to the encoded inputs, a bounded number of rows at a time."""
        inputs = self.as_rows(inputs)
        n_rows = count_rows(inputs)
        if n_rows == 0:
            raise InputError("There are no rows to predict.")
        size = max(1, _MAX_ENCODED_VALUES // max(self.encoder.layout.n_columns, 1) // 1024) * 1024
        if n_rows <= size and isinstance(inputs, pd.DataFrame):  # even a slice of one takes time
            return function(self.encoder.encode(inputs))
        parts = (take_rows(inputs, slice(start, start + size)) for start in range(0, n_rows, size))
        return np.concatenate([function(self.encoder.encode(part)) for part in parts])

    def as_rows(self, inputs: Inputs) -> Inputs:
        """Returns the inputs in a form that `count_rows` and `take_rows` accept."""
        return self.readable_rows(inputs)[0]

    def readable_rows(self, inputs: Inputs) -> tuple[Inputs, np.ndarray | None]:
        """Returns `as_rows`, and for SMILES which could be read. The others have stand-in rows."""
        return rows_for(self.encoder, from_polars(inputs), self.notes)

    def _map_readable(
        self, function: Callable[[Encoded], np.ndarray], inputs: Inputs
    ) -> np.ndarray:
        """As `map_encoded`, but a molecule that cannot be read gets NaN."""
        rows, readable = self.readable_rows(inputs)
        results = self.map_encoded(function, rows)
        if readable is not None:
            results[~readable] = np.nan
        return results


def encode_examples(examples: Examples, encoder: Encoder, target_encoder: TargetEncoder) -> Rows:
    """Returns the examples as the arrays that a model trains on."""
    targets = target_encoder.encode(examples.targets)
    return Rows(encoder.encode(examples.inputs), targets, checked_weights(examples))
