"""The estimators of tables. Their defaults suit a newcomer; the papers' are in `configs/`.

`declare_parameters` adds each one's parameters and fitted attributes to its docstring.
"""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.preprocessing import gives_sparse_rows
from tabtree.data.encoding.targets import Targets
from tabtree.data.examples import Examples
from tabtree.estimators import defaults
from tabtree.estimators.table_base import TableClassifier, TableEstimator, TableRegressor
from tabtree.models import dndf, dofen, lcn, sbn
from tabtree.models.explanation import overall_importance
from tabtree.models.sbn.explain import all_branches
from tabtree.models.sbn.fit import check_teacher_inputs


class _ObliviousForests(TableEstimator):
    """Offers the analyses that DOFEN and Grove share."""

    def tree_statistics(self, X: Inputs, groups: ArrayLike | None = None) -> pd.DataFrame:
        """Summarises each tree's weight over some rows.

        Args:
            X: [rows, columns], with the columns that `fit` was given.
            groups: [rows]: a value for each row, such as its class.

        Returns:
            A frame with a row for each tree: the `columns` that its conditions test, the `mean`
            and standard `deviation` of its weight, and a `mean[GROUP]` for each group.
        """
        return dofen.tree_statistics(self._model, self._rows(X), groups)

    def prune(self, X: Inputs, ratio: float) -> Self:
        """Removes the trees whose weight varies least from row to row.

        Args:
            X: [rows, columns]: the rows over which the weights are compared.
            ratio: The share of the trees to remove, from 0 to below 1.

        Returns:
            A smaller, fitted copy. This estimator stays as it is.
        """
        rows = self._rows(X)
        model = dofen.prune(self._model, rows, ratio)
        return copy.copy(self)._adopt(model, overall_importance(model, rows))


class GroveClassifier(_ObliviousForests, TableClassifier):
    """Classifies rows with Grove, a network of soft oblivious trees.

    Grove is tabtree's own design, built on DOFEN. Each tree owns a few soft thresholds and one
    oblique condition. The trees compete for each row, and a shared head reads the embeddings of
    those that win. By default 8 such networks each stop early on a fold, and are averaged.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.GroveClassifier(n_trees=32, n_bags=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "grove"


class GroveRegressor(_ObliviousForests, TableRegressor):
    """Predicts regression targets with Grove, a network of soft oblivious trees.

    Grove is tabtree's own design, built on DOFEN. Each tree owns a few soft thresholds and one
    oblique condition. The trees compete for each row, and a shared head reads the embeddings of
    those that win. By default 8 such networks each stop early on a fold, and are averaged.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = tabtree.GroveRegressor(n_trees=32, n_bags=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.25
        True
    """

    _model_name = "grove"


class _DOFEN(_ObliviousForests):
    _defaults: ClassVar = defaults.DOFEN


class DOFENClassifier(_DOFEN, TableClassifier):
    """Classifies rows with DOFEN, the deep oblivious forest ensemble.

    Each column gives soft conditions, a fixed shuffle groups them into relaxed oblivious trees, and
    many random forests of those trees share one head (Chen et al., NeurIPS 2024). The network is
    the paper's, but the default training is not: each step draws 8 forests and not 100, the
    learning rate is 0.005 and not 0.001, and the batch size follows the number of rows. It stops
    early on held-out rows, which also calibrate it, and then trains again on all rows.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.DOFENClassifier(m=4, epochs=30, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "dofen"


class DOFENRegressor(_DOFEN, TableRegressor):
    """Predicts regression targets with DOFEN, the deep oblivious forest ensemble.

    Each column gives soft conditions, a fixed shuffle groups them into relaxed oblivious trees, and
    many random forests of those trees share one head (Chen et al., NeurIPS 2024). The network is
    the paper's, but the default training is not: each step draws 8 forests and not 100, the
    learning rate is 0.005 and not 0.001, and the batch size follows the number of rows. It stops
    early on held-out rows, which also calibrate it, and then trains again on all rows.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = tabtree.DOFENRegressor(m=4, epochs=30, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.25
        True
    """

    _model_name = "dofen"


def _by_kind_of_rows(dense: dict[str, Any], sparse: dict[str, Any]) -> dict[str, str]:
    """Returns the words for `help()` on what each "auto" stands for."""
    return {
        name: f"{dense[name]} for a table, and {sparse[name]} for sparse rows and molecules"
        for name in dense
    }


class _LCN(TableEstimator):
    _defaults: ClassVar = defaults.LCN
    _meaning_of_auto: ClassVar = _by_kind_of_rows(defaults.LCN_DENSE, defaults.LCN_SPARSE) | {
        "restore_best": "False for an annealed LCN, and True otherwise"
    }
    variant: str
    anneal: bool

    def _automatic(self, train: Examples) -> dict[str, Any]:
        by_rows = defaults.LCN_SPARSE if gives_sparse_rows(train.inputs) else defaults.LCN_DENSE
        # Until annealing ends, the network that trains is not the tree that is scored. So a good
        # score of an earlier epoch is luck, which neither new rows nor a refit would repeat.
        is_annealed = self.variant == "lcn" and self.anneal
        return by_rows | {"restore_best": not is_annealed}

    def to_tree(self, X: Inputs | None = None, member: int | None = None) -> lcn.ObliqueTree:
        """Converts the network into the oblique decision tree that predicts the same.

        Args:
            X: [rows, columns]. If given, the tree has only the branches that these rows reach.
            member: In an ensemble, the number of the member to convert.

        Returns:
            The tree. It needs variant="lcn".
        """
        return lcn.to_tree(self._model, None if X is None else self._rows(X), member=member)


class LCNClassifier(_LCN, TableClassifier):
    """Classifies rows with one oblique decision tree, trained as a network.

    The gradient of a ReLU network is constant within each region of its inputs. A locally constant
    network predicts from that gradient, and so is a tree (Lee and Jaakkola, ICLR 2020).

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.LCNClassifier(depth=4, epochs=40, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "lcn"


class LCNRegressor(_LCN, TableRegressor):
    """Predicts regression targets with one oblique decision tree, trained as a network.

    The gradient of a ReLU network is constant within each region of its inputs. A locally constant
    network predicts from that gradient, and so is a tree (Lee and Jaakkola, ICLR 2020).

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = tabtree.LCNRegressor(epochs=20, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.predict(X[1::2]).shape
        (221,)
    """

    _model_name = "lcn"


class _ELCN(_LCN):
    _defaults: ClassVar = defaults.ELCN
    _meaning_of_auto: ClassVar = _by_kind_of_rows(defaults.ELCN_DENSE, defaults.ELCN_SPARSE)

    def _automatic(self, train: Examples) -> dict[str, Any]:
        return defaults.ELCN_SPARSE if gives_sparse_rows(train.inputs) else defaults.ELCN_DENSE


class ELCNClassifier(_ELCN, TableClassifier):
    """Classifies rows with an ensemble of locally constant networks.

    On a table the members are boosted, as in Lee and Jaakkola (ICLR 2020). On sparse rows and
    molecules they are by default trained apart and averaged.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.ELCNClassifier(depth=4, n_members=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "lcn"


class ELCNRegressor(_ELCN, TableRegressor):
    """Predicts regression targets with an ensemble of locally constant networks.

    On a table the members are boosted, as in Lee and Jaakkola (ICLR 2020). On sparse rows and
    molecules they are by default trained apart and averaged.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = tabtree.ELCNRegressor(depth=4, n_members=2, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.25
        True
    """

    _model_name = "lcn"


class SBNClassifier(TableClassifier):
    """Classifies rows with a symbolic branch network.

    A tree ensemble, the teacher, is fitted first. Each of its branches becomes a hidden unit that
    reads only the features on that branch, and the network is then trained by gradient descent.

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.SBNClassifier(n_bags=1, epochs=20, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "sbn"
    _defaults: ClassVar = defaults.SBN
    _meaning_of_auto: ClassVar = {
        "n_trees": f"None, or {defaults.SBN_MAX_TREES} if there are more classes than that"
    }

    def _automatic(self, train: Examples) -> dict[str, Any]:
        # The paper's teacher has a tree for each class, so W2 grows with the classes' square.
        has_many_classes = len(set(train.targets.tolist())) > defaults.SBN_MAX_TREES
        return {"n_trees": defaults.SBN_MAX_TREES if has_many_classes else None}

    def fit(
        self,
        X: Inputs,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Inputs | None = None,
        y_val: Targets | None = None,
        teacher: BaseEstimator | None = None,
        groups: ArrayLike | None = None,
        order_by: ArrayLike | None = None,
    ) -> Self:
        """Fits the preprocessing, the teacher and the network.

        Args:
            X: [rows, columns]: a pandas or polars frame, an array or a sparse matrix; or SMILES.
            y: [rows]: the class labels.
            sample_weight: [rows]: how much each row counts.
            X_val: Validation rows, which are never trained on.
            y_val: Their labels.
            teacher: A fitted scikit-learn forest, on the same numeric columns and classes, whose
                branches are used. By default one is grown.
            groups: [rows]: each row's group, such as its patient. Whole groups are held out.
            order_by: [rows]: each row's date or number in time. The latest rows are held out.

        Returns:
            The estimator itself.
        """
        examples = Examples(X, y, sample_weight, groups, order_by)
        train, validation = self._examples(examples, X_val, y_val)
        if teacher is not None:
            check_teacher_inputs(teacher, train.inputs, y)
        return self._fit(train, validation, teacher=teacher)

    def branches(self) -> list[sbn.Branch]:
        """Returns every hidden unit, with the features that it reads and its teacher's branch."""
        return all_branches(self._model)


class DNDFClassifier(TableClassifier):
    """Classifies rows or images with a deep neural decision forest.

    A backbone network feeds the soft gates of several trees, whose leaves hold distributions over
    the classes (Kontschieder et al., ICCV 2015).

    Example:
        >>> import tabtree
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = tabtree.DNDFClassifier(n_trees=2, depth=3, epochs=20, random_state=0)
        >>> model = model.fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
    """

    _model_name = "dndf"
    _takes_images = True
    _defaults: ClassVar = defaults.DNDF

    def apply(self, X: Inputs) -> np.ndarray:
        """Finds the leaf that each row reaches in each tree when every gate is made hard.

        Args:
            X: Rows or images, as `fit` was given them.

        Returns:
            The leaves' numbers, as [rows, trees].
        """
        return dndf.hard_routing(self._model, self._rows(X)).leaves
