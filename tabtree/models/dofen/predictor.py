"""One fitted DOFEN, with what prediction and the analyses of its trees need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.special import softmax

from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays, Encoder
from tabtree.models.dofen.fast import TWINS, FastDOFEN
from tabtree.models.dofen.fast_prediction import gathered_forward
from tabtree.models.dofen.network import DOFEN
from tabtree.models.dofen.objective import ForestLoss
from tabtree.training.problem import Variables


@dataclass(frozen=True)
class Predictor:
    """Runs one fitted network on encoded rows, and says which columns its trees test.

    Importance, `tree_statistics`, pruning and explanations are written against this class. They
    serve any model whose package has a subclass of it under the name `Predictor`.

    Attributes:
        network: The Flax module, as written.
        objective: The objective that runs it, through its twin where there is one.
        variables: The module's variables.
    """

    network: DOFEN
    objective: ForestLoss
    variables: Variables

    @classmethod
    def of(cls, fitted: Fitted[Any]) -> Self:
        """Returns the predictor of a fitted model that is not a bag."""
        network = fitted.config.build_network(fitted.layout, fitted.task.n_outputs)
        objective = ForestLoss(TWINS.choose(network), fitted.task, fitted.layout)
        return cls(network, objective, fitted.variables)

    def as_forward(self) -> Forward:
        """Returns the network's outputs as a JAX function of its variables and encoded rows."""
        if type(self.objective.network) is FastDOFEN:
            return gathered_forward(self.objective, self.variables)
        return Forward.of(self.objective, self.variables)

    def over_rows(self, method: Callable, inputs: Arrays) -> np.ndarray:
        """Applies a method of `ForestLoss`, such as `outputs`, to any number of encoded rows."""
        return self.objective.over_rows(method, self.variables, inputs)

    def tree_weights(self, inputs: Arrays) -> np.ndarray:
        """Returns w for encoded rows, before any softmax, as [rows, trees, heads]."""
        return self.over_rows(ForestLoss.tree_weights, inputs)

    def tree_shares(self, inputs: Arrays) -> np.ndarray:
        """Returns softmax(w) over all trees, averaged over the heads, as [rows, trees]."""
        return softmax(self.tree_weights(inputs), axis=1).mean(axis=2)

    def tree_columns(self) -> np.ndarray:
        """Returns the encoded column that each condition tests, as [trees, conditions]."""
        return self.variables["structure"]["trees"] // (self.network.m * self.network.depth)

    def column_usage(self, n_columns: int) -> scipy.sparse.csr_array:
        """Returns each encoded column's share of each tree's conditions, as [trees, columns]."""
        columns = self.tree_columns()
        trees = np.repeat(np.arange(len(columns)), columns.shape[1])
        shares = np.full(columns.size, 1 / columns.shape[1])
        # Entries for the same tree and column are added up.
        return scipy.sparse.csr_array((shares, (trees, columns.ravel())), (len(columns), n_columns))

    def describe(self, tree: int, encoder: Encoder) -> str:
        """Returns words about one tree that go on from "The tree", such as "tests age, town"."""
        names = encoder.feature_names
        return "tests " + ", ".join(dict.fromkeys(names[c] for c in self.tree_columns()[tree]))
