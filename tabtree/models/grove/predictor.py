"""One fitted Grove, with what prediction and the analyses of its trees need."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
import scipy.sparse
from scipy.special import softmax

from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.category_statistics import CategoryStatistics
from tabtree.data.encoding.layout import Arrays, Encoder, Layout
from tabtree.data.encoding.tables import TableEncoder
from tabtree.models import dofen
from tabtree.models.grove.fast import TWINS
from tabtree.models.grove.gentle import GentleLoss
from tabtree.models.grove.network import Grove
from tabtree.models.grove.words import Threshold, threshold_in_words
from tabtree.training.problem import Variables

_MAX_NAMED_THRESHOLDS, _MAX_NAMED_IN_MIX = 3, 2


@dataclasses.dataclass(frozen=True)
class Predictor(dofen.Predictor):
    """Runs one fitted Grove on encoded rows, and traces its conditions back to their columns.

    Attributes:
        expansion: What turns the encoded columns into the network's, if they differ.
        origins: For each of the network's columns, the encoded columns that it comes from, as
            [columns, 2]. The two are the same unless it comes from a pair.
    """

    network: Grove
    expansion: CategoryStatistics | None
    origins: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted[Any]) -> Self:
        """Returns the predictor of a fitted model that is not a bag."""
        variables, layout = dict(fitted.variables), fitted.layout
        expansion, origins = None, np.arange(layout.n_columns).repeat(2).reshape(-1, 2)
        if "expansion" in variables:
            expansion = CategoryStatistics.from_arrays(variables.pop("expansion"))
            origins = expansion.both_origins(layout)
            layout = Layout(len(origins))
        network = fitted.config.build_network(layout, fitted.task.n_outputs)
        # Training's own objective, whose program for the validation rows is compiled already.
        objective_class = GentleLoss if fitted.config.gentle else dofen.ForestLoss
        objective = objective_class(TWINS.choose(network), fitted.task, layout)
        return cls(network, objective, variables, expansion, origins)

    def as_forward(self) -> Forward:
        """Returns the expansion and then the network as one JAX function."""
        forward = super().as_forward()
        if self.expansion is None:
            return forward
        variables = self.expansion, forward.variables
        cost = sum(map(np.size, jax.tree.leaves(self.variables)))  # a row reads little of a table
        return Forward(_outputs_of_expanded, forward.static, variables, cost)

    def over_rows(self, method: Callable, inputs: Arrays) -> np.ndarray:
        """Expands the columns of encoded rows, and applies a method of `ForestLoss` to them."""
        expanded = inputs if self.expansion is None else self.expansion.apply(inputs)
        return super().over_rows(method, expanded)

    def tree_shares(self, inputs: Arrays) -> np.ndarray:
        """Returns softmax(w), as [rows, trees]. Disjoint forests each have an equal part.

        Trees of different forests never compete, so their weights have no common scale.
        """
        if not self.network.disjoint_forests:
            return super().tree_shares(inputs)
        weights, forests = self.tree_weights(inputs), self.variables["structure"]["forests"]
        shares = np.zeros(weights.shape[:2], weights.dtype)
        for forest in forests:
            trees = forest[forest >= 0]  # without the places of pruned trees
            shares[:, trees] = softmax(weights[:, trees], axis=1).mean(axis=2) / len(forests)
        return shares

    def tree_columns(self) -> np.ndarray:
        """Returns the encoded column of each condition, as [trees, conditions].

        An oblique condition comes last, with the column that has the largest share of it.
        """
        if not self.network.own_thresholds:
            return self.origins[super().tree_columns(), 0]
        columns = self.origins[self.variables["structure"]["trees"], 0]
        if not self.network.oblique:
            return columns
        return np.column_stack([columns, self._oblique_shares().argmax(axis=1)])

    def column_usage(self, n_columns: int) -> scipy.sparse.csr_array:
        """Returns each encoded column's share of each tree's conditions, as [trees, columns].

        An oblique condition counts as one, which is divided among the columns that it mixes. A
        condition on a pair of columns counts half for each.
        """
        tested = self.variables["structure"]["trees"]
        if not self.network.own_thresholds:
            tested = super().tree_columns()
        trees = np.indices((*tested.shape, 2))[0].ravel()
        halves = np.full(len(trees), 0.5), (trees, self.origins[tested].ravel())
        usage = scipy.sparse.csr_array(halves, (len(tested), n_columns))
        if not self.network.oblique:
            return usage / self.network.depth
        oblique = scipy.sparse.csr_array(self._oblique_shares())
        oblique.resize(usage.shape)
        return (usage + oblique) / (self.network.depth + 1)

    def describe(self, tree: int, encoder: Encoder) -> str:
        """Returns words that go on from "The tree", such as "favours rows where age > 40"."""
        params = self.variables["params"]
        is_weighted_sum = "kernel" in params.get("weights", {})
        has_thresholds = "stretch" in params.get("thresholds", {})
        # In DOFEN's Δ2, and in a user's own parts, a condition has no one direction.
        if not (is_weighted_sum and has_thresholds and isinstance(encoder, TableEncoder)):
            return super().describe(tree, encoder)

        kernel = params["weights"]["kernel"][tree].mean(axis=1)
        by_column: dict[int, str] = {}  # only a column's strongest threshold is named
        for threshold in self._thresholds(tree, kernel[: self.network.depth]):
            words = threshold_in_words(threshold, encoder, self.expansion, self._positions())
            if words:
                by_column.setdefault(threshold.origin, words)
        if not by_column:
            return super().describe(tree, encoder)
        text = "favours rows where " + " and ".join([*by_column.values()][:_MAX_NAMED_THRESHOLDS])
        n_stronger = np.count_nonzero(np.abs(kernel) > abs(kernel[-1]))
        if self.network.oblique and n_stronger < _MAX_NAMED_THRESHOLDS:
            shares = self._oblique_shares()[tree]
            leading = np.argsort(-shares)[: min(_MAX_NAMED_IN_MIX, np.count_nonzero(shares))]
            names = " and ".join(encoder.feature_names[column] for column in leading)
            text += f", and tests a mix led by {names}"
        return text

    def _thresholds(self, tree: int, kernel: np.ndarray) -> list[Threshold]:
        """Returns a tree's thresholds, starting with the one that moves its weight most."""
        structure, params = self.variables["structure"], self.variables["params"]["thresholds"]
        columns, fixed = structure["trees"][tree], structure["thresholds"]
        slopes = fixed["slopes"][tree] * (1 + params["stretch"][tree])
        # A condition turns where z = 0, and adds to the tree's weight on one side of that.
        cuts = fixed["centres"][tree] - params["shift"][tree] / np.where(slopes, slopes, np.inf)
        pulls, origins = kernel * np.sign(slopes), self.origins[columns, 0]
        return [
            Threshold(columns[level], origins[level], cuts[level], pulls[level] > 0)
            for level in np.argsort(-np.abs(pulls))
        ]

    def _positions(self) -> np.ndarray | None:
        return self.variables["structure"]["thresholds"].get("positions")

    def _oblique_shares(self) -> np.ndarray:
        """Returns the encoded columns' shares of each tree's oblique condition.

        The mixed columns are standardised, so a column's share follows the size of its
        coefficient. The result is [trees, columns up to the last that is mixed].
        """
        mixed = self.variables["structure"]["thresholds"]["mixed"]
        sizes = np.abs(self.variables["params"]["thresholds"]["mix"] * mixed["weights"])
        origins = self.origins[mixed["columns"]]
        shares = np.zeros((len(sizes), origins.max() + 1))
        np.add.at(shares.T, origins, sizes.T[:, None])
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def _outputs_of_expanded(
    objective: dofen.ForestLoss, variables: tuple[CategoryStatistics, Variables], inputs: Arrays
) -> jax.Array:
    expansion, network_variables = variables
    return objective.outputs(network_variables, expansion.apply(inputs))
