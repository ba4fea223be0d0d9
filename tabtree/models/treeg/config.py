"""TREE-G's settings."""

from typing import Annotated, ClassVar, Literal

import pydantic

from tabtree._utils.settings import Count, Natural, NonNegative, Share, settings
from tabtree.data.encoding.layout import Scaling, TaskKind
from tabtree.data.graphs.edge_values import EdgeInput
from tabtree.errors import unknown
from tabtree.models.treeg.walks import WALK_TYPES
from tabtree.training.config import ModelConfig


@settings
class Config(ModelConfig):
    tasks: ClassVar[tuple[TaskKind, ...]] = (*ModelConfig.tasks, "multioutput")
    takes_graphs: ClassVar[bool] = True

    # The split function.
    max_walk_length: Annotated[int, pydantic.Field(ge=0, le=8)] = 2  # the paper's d
    max_ancestor_distance: Natural = 2  # the paper's a; 0 turns subsets off
    walk_types: tuple[str, ...] = ("source", "cycle", "target", "target_source")
    aggregates: tuple[str, ...] = ("sum", "mean", "min", "max")  # or dotted names; for graphs only
    constant_feature: bool = True  # a column of ones, so that splits can count plain walks

    # Beyond the paper.
    min_walk_length: Natural = 0
    normalise: bool = False  # walks may stay put, and each step is scaled by its ends' degrees
    edge_inputs: tuple[EdgeInput, ...] = ()  # what is used, of what the edges have

    # One tree.
    max_leaves: Annotated[int, pydantic.Field(ge=2, le=4096)] = 10
    max_depth: Count = 10
    min_leaf_size: Count = 10
    min_gain: NonNegative = 0.0
    n_bins: Annotated[int, pydantic.Field(ge=2, le=1024)] | None = 32  # None: exact splits
    walk_type_share: Share = 1.0  # the chance that a node may use each walk type
    feature_share: Share = 1.0  # of the features, drawn for each tree

    # The ensemble.
    # The two forests are beyond the paper. A bagged tree gets a bootstrap sample of the rows; a
    # randomised one gets them all, and one random threshold for each candidate.
    ensemble: Literal["boosting", "bagged", "randomised"] = "boosting"
    n_rounds: Count = 50  # in a forest, of one tree each
    learning_rate: Share = 0.1
    l2: NonNegative = 1.0  # λ, added to each leaf's Hessian
    single_tree: bool = False  # no boosting: one tree whose leaves hold means or class shares

    scaling: Scaling = "raw"

    @property
    def averages(self) -> bool:
        """Whether leaves hold means or class shares, and not Newton steps."""
        return self.single_tree or self.ensemble != "boosting"

    def __post_init__(self) -> None:
        if self.min_walk_length > self.max_walk_length:
            raise ValueError("'min_walk_length' must not exceed 'max_walk_length'.")
        if not (self.walk_types and self.aggregates):
            raise ValueError("'walk_types' and 'aggregates' must each name at least one.")
        for name in set(self.walk_types) - WALK_TYPES.keys():
            raise unknown("walk type", name, WALK_TYPES)
        if self.scaling != "raw":
            raise ValueError("TREE-G sums features along walks, so 'scaling' must stay 'raw'.")

    def search_space(self) -> dict[str, str]:
        """The paper's d and a, and the size of the trees and of their steps."""
        lengths = f"{self.min_walk_length}..{max(self.max_walk_length, 2)}"
        space = {"max_walk_length": lengths, "max_ancestor_distance": "0..2"}
        space |= {"max_leaves": "6,10,20,32", "min_leaf_size": "log:1..30"}
        return space | ({} if self.averages else {"learning_rate": "log:0.02..0.5"})
