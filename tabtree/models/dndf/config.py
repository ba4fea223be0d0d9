"""The settings of a neural decision forest."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal

import pydantic

from tabtree._utils.settings import Count, Named, Positive, settings
from tabtree.core.variants import NetworkConfig
from tabtree.data.encoding.layout import TaskKind
from tabtree.models.dndf.network import DNDF, Forest


def _none_as_text(value: Any) -> Any:
    """Returns "none" for None, which is how the command line reads that word."""
    return "none" if value is None else value


@settings
class Config(NetworkConfig):
    """Holds the settings of a deep neural decision forest.

    Attributes:
        backbone: The network that makes the forest's features: "mlp", "lenet", "googlenet", or a
            Flax module's dotted name. With "none" the forest reads the inputs: the shallow forest.
        backbone_options: Values for the fields of the backbone's module, such as `widths`.
        head: "forest", or "softmax" to put a linear layer on the same backbone for comparison.
        n_trees: The number of trees.
        depth: The depth of each tree, which has 2**depth leaves.
        n_tree_features: How many features each tree reads, drawn at random. None means all.
        n_heads: The number of equal parts into which the features are cut. Each part is read by
            an equal share of the trees. "googlenet" has three.
        trees_per_step: "one" trains one random tree on each batch, as the paper does, and "all"
            trains every tree.
        leaves: How the leaves' class distributions learn: "alternating" is the paper's update
            before each epoch, and "joint" trains them by gradient descent with the rest.
        leaf_iterations: How many times the alternating update is repeated before each epoch.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification",)
    networks: ClassVar = {Forest: {}, DNDF: {}}

    backbone: Annotated[Named, pydantic.BeforeValidator(_none_as_text)] = "none"
    backbone_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    head: Literal["forest", "softmax"] = "forest"

    n_trees: Count = 10
    depth: Count = 5
    n_tree_features: Count | None = None
    n_heads: Count = 1

    trees_per_step: Literal["one", "all"] = "one"
    leaves: Literal["alternating", "joint"] = "alternating"
    leaf_iterations: Count = 20

    learning_rate: Positive = 0.01

    def __post_init__(self) -> None:
        if self.n_trees % self.n_heads:
            raise ValueError(f"'n_heads' ({self.n_heads}) must divide 'n_trees' ({self.n_trees}).")
        if self.head == "softmax" and (self.network or self.network_options):
            raise ValueError("'network' and 'network_options' need head='forest'.")

    def search_space(self) -> dict[str, str]:
        """Returns what `tabtree tune` searches: the forest's size and the optimiser's settings."""
        counts = ",".join(str(n * self.n_heads) for n in (10, 20, 50))
        sizes = {"depth": "3..8", "n_trees": counts} if self.head == "forest" else {}
        return sizes | super().search_space()
