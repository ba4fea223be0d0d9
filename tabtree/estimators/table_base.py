"""Estimators of tables: scikit-learn's conventions for inputs, over our own preprocessing."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from tabtree.core.trained_model import TrainedModel
from tabtree.data.columns.frames import as_frame
from tabtree.data.columns.type_inference import with_inferred_types
from tabtree.data.dataset import from_polars
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.targets import Targets
from tabtree.data.examples import Examples
from tabtree.errors import listing
from tabtree.estimators.base import Estimator, are_given
from tabtree.estimators.targets import classes_of, default_score
from tabtree.models.explanation import Explanation, explain


class TableEstimator(Estimator):
    """The base of the estimators that take frames, arrays, sparse matrices and SMILES."""

    _takes_images = False

    def fit(
        self,
        X: Inputs,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Inputs | None = None,
        y_val: Targets | None = None,
        groups: ArrayLike | None = None,
        order_by: ArrayLike | None = None,
    ) -> Self:
        """Fits the preprocessing and the model.

        Where the settings choose an epoch or calibrate, some rows of X are held out for that, and
        the model is then trained again on all of X: see `refit`. If `X_val` is given, it serves
        instead. With `warm_start`, give one if the model has already learned rows of X: those
        would make it stop too late and trust itself too much.

        Args:
            X: [rows, columns]: a pandas or polars frame, an array or a sparse matrix; or SMILES.
                It may hold categories, dates and missing values as they come.
            y: [rows], or for several targets [rows, targets], in which NaN is a missing one.
            sample_weight: [rows]: how much each row counts.
            X_val: Validation rows, which are never trained on.
            y_val: Their targets.
            groups: [rows]: each row's group, such as its patient. Whole groups are held out.
            order_by: [rows]: each row's date or number in time. The latest rows are held out.

        Returns:
            The estimator itself.
        """
        examples = Examples(X, y, sample_weight, groups, order_by)
        train, validation = self._examples(examples, X_val, y_val)
        return self._fit(train, validation)

    def predict(self, X: Inputs) -> np.ndarray:
        """Predicts each row's class or value.

        Args:
            X: [rows, columns], with the columns that `fit` was given.

        Returns:
            [rows], or for several targets [rows, targets], in the labels or units of `y`.
        """
        return self._model.predict(self._rows(X))

    def score(self, X: Inputs, y: Targets, sample_weight: ArrayLike | None = None) -> float:
        """Scores the predictions, on the targets that are not missing.

        Args:
            X: [rows, columns], with the columns that `fit` was given.
            y: The true targets, as `fit` takes them.
            sample_weight: [rows]: how much each row counts.

        Returns:
            A classifier's accuracy, in which a row of several labels is right if all are; or a
            regressor's R², as a mean over several targets.
        """
        return default_score(self._model, self.predict(X), y, sample_weight)

    def embed(self, X: Inputs) -> np.ndarray:
        """Returns the representation that the model's head reads.

        Args:
            X: [rows, columns], with the columns that `fit` was given.

        Returns:
            [rows, width]. The embeddings of a bag's models lie side by side.
        """
        return self._model.embed(self._rows(X))

    def explain(self, X: Inputs, row: int = 0) -> Explanation:
        """Explains why one row got its prediction.

        Args:
            X: [rows, columns], with the columns that `fit` was given.
            row: The position of that row in X.

        Returns:
            Its `prediction`, each column's `importance` and a `text`. Print it, or call `draw()`.
        """
        return explain(self._model, self._rows(X), row)

    def attributions(self, X: Inputs, background: Inputs | None = None) -> Any:
        """Returns each column's signed part in each prediction, as Shapley values.

        Args:
            X: [rows, columns], with the columns that `fit` was given.
            background: Rows that stand in for the columns left out. By default the model's own 32,
                which have each column's spread of values.

        Returns:
            An object with `values` [rows, columns], `base_values` [rows], `data`, `feature_names`
            and `output_names`: a `shap.Explanation` if shap is installed. The values add up to a
            regressor's prediction, or to a classifier's probabilities: of two, the second.
        """
        background_rows = None if background is None else self._rows(background)
        return self._model.attributions(self._rows(X), background_rows)

    def _examples(
        self, train: Examples, X_val: Inputs | None, y_val: Targets | None
    ) -> tuple[Examples, Examples | None]:
        """Returns the training and the validation examples, with their inputs checked."""
        has_validation, inputs = are_given(X_val=X_val, y_val=y_val), from_polars(train.inputs)
        if self._smiles_column(inputs):
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
            X_val = from_polars(X_val)
        elif self._continues():  # the fitted model has decided what each column is
            inputs, X_val = self._rows(inputs), self._rows(X_val) if has_validation else None
        else:
            inputs = with_inferred_types(self._validated(inputs, reset=True))
            X_val = self._validated(X_val, reset=False) if has_validation else None
        return train._replace(inputs=inputs), Examples(X_val, y_val) if has_validation else None

    def _rows(self, X: Inputs) -> Inputs:
        """Checks rows to predict. A model of a file matches columns as `tabtree predict` does."""
        source = self._model.notes.get("source", {})
        if "smiles" in source:
            return from_polars(X)
        if "columns" not in source:
            return self._validated(X, reset=False)
        rows = self._model.as_rows(np.array(X, object) if isinstance(X, list | tuple) else X)
        names = self._model.input_names
        used = set(names)
        names_in_file = [name for name in source["columns"] if name in used]
        if names_in_file != names and not as_frame(rows)[1]:  # only a file of format 1 has this
            warnings.warn(
                f"X does not have valid feature names, so its columns are taken to be "
                f"{listing(names, 30)}, which is not the order of the training file.",
                stacklevel=3,
            )
        return rows

    def _validated(self, X: Inputs, reset: bool) -> Inputs:
        """Applies scikit-learn's checks of X. `reset` records its columns instead of comparing."""
        X = from_polars(X)
        if isinstance(X, pd.DataFrame):
            fitted_names = getattr(self, "feature_names_in_", None)
            if not reset and fitted_names is not None and X.columns.tolist() == [*fitted_names]:
                return X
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        takes_several = "multilabel" in self._config_class().tasks
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = takes_several
        tags.target_tags.multi_output = takes_several and not tags.classifier_tags
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):
    """The base of the classifiers of tables."""

    score = TableEstimator.score  # the mixin's takes no missing targets

    @property
    def classes_(self) -> np.ndarray:
        """The class, or the label's name, that each column of `predict_proba` stands for."""
        return classes_of(self._model)

    def predict_proba(self, X: Inputs) -> np.ndarray:
        """Predicts the probability of each class, or of each of several labels.

        Args:
            X: [rows, columns], with the columns that `fit` was given.

        Returns:
            [rows, classes], in the order of `classes_`.
        """
        return self._probabilities(self._rows(X))


class TableRegressor(RegressorMixin, TableEstimator):
    """The base of the regressors of tables."""

    score = TableEstimator.score  # the mixin's takes no missing targets

    def predict_interval(self, X: Inputs, coverage: float = 0.9) -> np.ndarray:
        """Predicts a conformal interval for each row, from the errors on held-out rows.

        Its width and skew depend on the row. It stays above zero if every training target did.

        Args:
            X: [rows, columns], with the columns that `fit` was given.
            coverage: The share of new rows' targets that should lie between the ends.

        Returns:
            [rows, 2], or for several targets [rows, targets, 2]: the lower and the upper end.
        """
        return self._model.predict_interval(self._rows(X), coverage)
