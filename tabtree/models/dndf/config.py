"""The settings of a neural decision forest."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal

import pydantic

from tabtree._utils.settings import Count, Named, Positive, settings
from tabtree.core.variants import NetworkConfig
from tabtree.data.encoding.layout import TaskKind
from tabtree.models.dndf.network import DNDF, Forest


def _none_as_text(value: Any) -> Any:
    """The command line reads that word as None."""
    return "none" if value is None else value


@settings
class Config(NetworkConfig):
    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification",)
    networks: ClassVar = {Forest: {}, DNDF: {}}

    # "none" is the shallow forest. Also "mlp", "lenet", "googlenet", or a Flax module's name.
    backbone: Annotated[Named, pydantic.BeforeValidator(_none_as_text)] = "none"
    backbone_options: dict[str, Any] = dataclasses.field(default_factory=dict)  # its fields
    head: Literal["forest", "softmax"] = "forest"  # the softmax is there for comparison

    n_trees: Count = 10
    depth: Count = 5
    n_tree_features: Count | None = None  # drawn at random for each tree; by default all
    n_heads: Count = 1  # forests, each on its own part of the features; they share out the trees

    trees_per_step: Literal["one", "all"] = "one"  # "one" is the paper's
    leaves: Literal["alternating", "joint"] = "alternating"  # "joint" trains them by gradient
    leaf_iterations: Count = 20  # of the multiplicative update, before each epoch

    learning_rate: Positive = 0.01

    def __post_init__(self) -> None:
        if self.n_trees % self.n_heads:
            raise ValueError(f"'n_heads' ({self.n_heads}) must divide 'n_trees' ({self.n_trees}).")
        if self.head == "softmax" and (self.network or self.network_options):
            raise ValueError("'network' and 'network_options' need head='forest'.")

    def search_space(self) -> dict[str, str]:
        counts = ",".join(str(n * self.n_heads) for n in (10, 20, 50))
        sizes = {"depth": "3..8", "n_trees": counts} if self.head == "forest" else {}
        return sizes | super().search_space()
