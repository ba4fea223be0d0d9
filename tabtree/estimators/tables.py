"""The table models as estimators, with defaults for a newcomer. The papers' are in `configs/`."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from tabtree.data.encoding.preprocessing import gives_sparse_rows
from tabtree.data.examples import Examples
from tabtree.estimators import defaults
from tabtree.estimators.table_base import TableClassifier, TableEstimator, TableRegressor
from tabtree.models import dndf, dofen, lcn, sbn
from tabtree.models.explanation import overall_importance
from tabtree.models.sbn.explain import all_branches
from tabtree.models.sbn.fit import check_teacher_inputs


class _Forests(TableEstimator):
    def tree_statistics(self, X: Any, groups: Any = None) -> pd.DataFrame:
        """Per tree: its columns, and the mean and deviation of its weight over these rows."""
        return dofen.tree_statistics(self._model, self._rows(X), groups)

    def prune(self, X: Any, ratio: float) -> Self:
        """A smaller copy, without the `ratio` of trees whose weight varies least over X."""
        rows = self._rows(X)
        model = dofen.prune(self._model, rows, ratio)
        return copy.copy(self)._adopt(model, overall_importance(model, rows))


class GroveClassifier(_Forests, TableClassifier):
    """Forests of relaxed oblivious trees."""

    _model_name = "grove"


class GroveRegressor(_Forests, TableRegressor):
    """Forests of relaxed oblivious trees."""

    _model_name = "grove"


class DOFENClassifier(_Forests, TableClassifier):
    """Forests of relaxed oblivious trees."""

    _model_name = "dofen"
    _defaults: ClassVar = defaults.DOFEN


class DOFENRegressor(_Forests, TableRegressor):
    """Forests of relaxed oblivious trees."""

    _model_name = "dofen"
    _defaults: ClassVar = defaults.DOFEN


class _LCN(TableEstimator):
    _defaults: ClassVar = defaults.LCN

    def _automatic(self, train: Examples) -> dict[str, Any]:
        rate = 0.75 if gives_sparse_rows(train.inputs) else 0.1
        return {"dropconnect": rate}

    def to_tree(self, X: Any = None, member: int | None = None) -> lcn.ObliqueTree:
        """The oblique tree that predicts the same. With X, only where those rows go."""
        return lcn.to_tree(self._model, None if X is None else self._rows(X), member=member)


class LCNClassifier(_LCN, TableClassifier):
    """One oblique decision tree, trained as a network. `docs/lcn.md` lists the parameters."""

    _model_name = "lcn"


class LCNRegressor(_LCN, TableRegressor):
    """One oblique decision tree, trained as a network. `docs/lcn.md` lists the parameters."""

    _model_name = "lcn"


class _ELCN(_LCN):
    _defaults: ClassVar = defaults.ELCN

    def _automatic(self, train: Examples) -> dict[str, Any]:
        return defaults.ELCN_SPARSE if gives_sparse_rows(train.inputs) else defaults.ELCN_DENSE


class ELCNClassifier(_ELCN, TableClassifier):
    """An ensemble of locally constant networks. `docs/lcn.md` lists the parameters."""

    _model_name = "lcn"


class ELCNRegressor(_ELCN, TableRegressor):
    """An ensemble of locally constant networks. `docs/lcn.md` lists the parameters."""

    _model_name = "lcn"


class SBNClassifier(TableClassifier):
    """A network of a tree ensemble's branches. `docs/sbn.md` lists the parameters."""

    _model_name = "sbn"
    _defaults: ClassVar = defaults.SBN

    def _automatic(self, train: Examples) -> dict[str, Any]:
        """The paper's teacher has a tree for each class, so W2 grows with the classes' square."""
        has_many = len(set(train.targets.tolist())) > defaults.SBN_MOST_TREES
        return {"n_trees": defaults.SBN_MOST_TREES if has_many else None}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        teacher: Any = None,
        groups: Any = None,
        order_by: Any = None,
    ) -> Self:
        """`teacher` is your own fitted forest, on the same numeric columns and classes."""
        train, validation = self._examples(
            Examples(X, y, sample_weight, groups, order_by), X_val, y_val
        )
        if teacher is not None:
            check_teacher_inputs(teacher, train.inputs, y)
        return self._fit(train, validation, teacher=teacher)

    def branches(self) -> list[sbn.Branch]:
        """Every hidden unit, with the features that it reads and its origin in the teacher."""
        return all_branches(self._model)


class DNDFClassifier(TableClassifier):
    """A forest of softly routed trees on a network. `docs/dndf.md` lists the parameters."""

    _model_name = "dndf"
    _takes_images = True
    _defaults: ClassVar = defaults.DNDF

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, with every gate made hard: int [rows, trees]."""
        return dndf.hard_routing(self._model, self._rows(X)).leaves
