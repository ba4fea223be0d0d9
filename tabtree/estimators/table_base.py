"""Estimators of tables: scikit-learn's conventions for inputs, over our own preprocessing."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from tabtree.core.trained_model import TrainedModel
from tabtree.data.columns.frames import as_frame
from tabtree.data.columns.type_inference import settled
from tabtree.data.dataset import from_polars
from tabtree.data.examples import Examples
from tabtree.errors import listing
from tabtree.estimators.base import Estimator, are_given
from tabtree.models.explanation import Explanation, explain


class TableEstimator(Estimator):
    _takes_images = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        order_by: Any = None,
    ) -> Self:
        """Where an epoch is chosen, `X_val` does that, or else rows that are held out of X.

        Those are whole `groups`, or the last rows by `order_by`, which has a number or date a row.
        """
        return self._fit(
            *self._examples(Examples(X, y, sample_weight, groups, order_by), X_val, y_val)
        )

    def predict(self, X: Any) -> np.ndarray:
        return self._model.predict(self._rows(X))

    def embed(self, X: Any) -> np.ndarray:
        """[rows, width]: the representation that the model's head reads."""
        return self._model.embed(self._rows(X))

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """Why the row at this position got its prediction. Print it, or call its `draw()`."""
        return explain(self._model, self._rows(X), row)

    def attributions(self, X: Any, background: Any = None) -> Any:
        """Each column's signed part in each prediction, as Shapley values.

        The result has `values`, `base_values`, `data`, `feature_names` and `output_names`. They add
        up to a regressor's prediction, or to a classifier's probabilities: of two, the second.
        """
        others = None if background is None else self._rows(background)
        return self._model.attributions(self._rows(X), others)

    def _examples(
        self, given: Examples, X_val: Any, y_val: Any
    ) -> tuple[Examples, Examples | None]:
        held = Examples(X_val, y_val) if are_given(X_val=X_val, y_val=y_val) else None
        if self._smiles_column(inputs := from_polars(given.inputs)):
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
            return given._replace(inputs=inputs), held and held._replace(inputs=from_polars(X_val))
        train = given._replace(inputs=settled(self._validated(inputs, reset=True)))
        return train, held and held._replace(inputs=self._validated(X_val, reset=False))

    def _rows(self, X: Any) -> Any:
        """A model from a file matches columns as `tabtree predict` does."""
        source = self._model.notes.get("source", {})
        if "smiles" in source:
            return from_polars(X)
        if "columns" not in source:
            return self._validated(X, reset=False)
        rows = self._model.as_rows(np.array(X, object) if isinstance(X, list | tuple) else X)
        used = set(order := self._model.input_names)
        in_file = [name for name in source["columns"] if name in used]
        if in_file != order and not as_frame(rows)[1]:
            warnings.warn(  # format 1
                f"X does not have valid feature names, so its columns are taken to be "
                f"{listing(order, 30)}, which is not the order of the training file.",
                stacklevel=3,
            )
        return rows

    def _validated(self, X: Any, reset: bool) -> Any:
        X = from_polars(X)
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list | tuple):  # NumPy would turn numbers beside texts into text
            X = np.array(X, dtype=object)
        # Infinity is refused later, by a message that names its column.
        options = {"dtype": None, "ensure_all_finite": False, "allow_nd": self._takes_images}
        rows = validate_data(self, X, reset=reset, accept_sparse="csr", **options)
        return scipy.sparse.csr_array(rows) if scipy.sparse.issparse(rows) else rows

    @classmethod
    def _around(cls, model: TrainedModel) -> Self:
        estimator = super()._around(model)
        image_shape = model.encoder.layout.image_shape
        estimator.n_features_in_ = image_shape[0] if image_shape else len(model.input_names)
        if getattr(model.encoder, "named", False):
            estimator.feature_names_in_ = np.array(model.input_names, dtype=object)
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        takes_several = "multilabel" in self._config_class().tasks
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = takes_several
        tags.target_tags.multi_output = takes_several and not tags.classifier_tags
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes_

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(self._rows(X))


class TableRegressor(RegressorMixin, TableEstimator):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """[rows, 2]: ends that hold this share of new rows' targets, by the held-out errors."""
        return self._model.predict_interval(self._rows(X), coverage)
