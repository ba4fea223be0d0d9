"""The estimators of the blend, whose members get the defaults of their own estimators."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from tabtree._utils.names import Name
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.estimators.base import Estimator
from tabtree.estimators.families import estimator_for, plain_settings
from tabtree.estimators.table_base import TableClassifier, TableEstimator, TableRegressor
from tabtree.models.blend import member_table
from tabtree.models.blend.config import DEFAULT_MEMBERS, as_pairs, unshared


class _Blend(TableEstimator):
    members: Any

    @property
    def members_(self) -> pd.DataFrame:
        """Each member's `weight` and its scores on held-out rows, from the heaviest down."""
        return member_table(self._model)

    def _model_and_settings(self, train: Examples) -> tuple[str, dict[str, Any]]:
        name, settings = super()._model_and_settings(train)
        if self.members != DEFAULT_MEMBERS:
            settings["members"] = [self._member(*pair, train) for pair in as_pairs(self.members)]
        return name, settings

    def _member(
        self, model: Any, settings: Mapping[str, Any], train: Examples
    ) -> tuple[str, dict[str, Any]]:
        """Returns a member's name and settings, from its name, its class or its estimator."""
        if isinstance(model, BaseEstimator):
            if settings:
                raise InputError(f"Give the member {model!r} its settings as its own parameters.")
            if not isinstance(model, Estimator):
                return Name.of(type(model)), {"options": model.get_params(deep=False)}
        elif isinstance(model, str) or callable(model):
            name, is_classifier = Name.of(model), self._task() == "classification"
            model = estimator_for(name, settings, "Classifier" if is_classifier else "Regressor")
            if model is None:
                return name, plain_settings(name, settings)
        else:
            raise InputError(f"{model!r} is not a model, or the name of one.")
        model_name, values = model._model_and_settings(train)
        return model_name, unshared(values)


class BlendClassifier(_Blend, TableClassifier):
    """Classifies rows with a weighted mean of models of different kinds.

    By default those are Grove, boosted trees, extra trees and a linear model. Each is fitted on the
    same 8 folds, and their predictions of the held-out rows choose the weights. `members_` shows
    each one's weight and scores. A member that adds nothing is dropped.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> members = ["linear", ("extra_trees", {"n_trees": 8})]
        >>> model = tabtree.BlendClassifier(members=members, n_bags=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "blend"


class BlendRegressor(_Blend, TableRegressor):
    """Predicts regression targets with a weighted mean of models of different kinds.

    By default those are Grove, boosted trees, extra trees and a linear model. Each is fitted on the
    same 8 folds, and their predictions of the held-out rows choose the weights. `members_` shows
    each one's weight and scores. A member that adds nothing is dropped.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> members = ["linear", ("extra_trees", {"n_trees": 8})]
        >>> model = tabtree.BlendRegressor(members=members, n_bags=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.25
        True
    """

    _model_name = "blend"
