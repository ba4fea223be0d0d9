"""TREE-G's settings."""

from typing import Annotated, ClassVar, Literal

import pydantic

from tabtree.data.encoding import Scaling, TaskKind
from tabtree.settings import Count, Natural, NonNegative, Share, settings
from tabtree.training.config import ModelConfig

WalkType = Literal["source", "cycle", "target", "target_source"]


@settings
class Config(ModelConfig):
    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")
    takes_graphs: ClassVar[bool] = True

    # The split function.
    max_walk_length: Annotated[int, pydantic.Field(ge=0, le=8)] = 2  # the paper's d
    max_ancestor_distance: Natural = 2  # the paper's a; 0 turns subsets off
    walk_types: tuple[WalkType, ...] = ("source", "cycle", "target", "target_source")
    constant_feature: bool = True  # a column of ones, so that splits can count plain walks

    # One tree.
    max_leaves: Annotated[int, pydantic.Field(ge=2, le=4096)] = 10
    max_depth: Count = 10
    min_leaf_size: Count = 10
    min_gain: NonNegative = 0.0
    n_bins: Annotated[int, pydantic.Field(ge=2, le=1024)] | None = 32  # None: exact splits
    walk_type_share: Share = 1.0  # the chance that a node may use each walk type
    feature_share: Share = 1.0  # of the features, drawn for each tree

    # The ensemble.
    n_rounds: Count = 50
    learning_rate: Share = 0.1
    l2: NonNegative = 1.0  # λ, added to each leaf's Hessian
    single_tree: bool = False  # no boosting: one tree whose leaves hold means or class shares

    scaling: Scaling = "raw"

    def __post_init__(self) -> None:
        if not self.walk_types:
            raise ValueError("'walk_types' must name at least one type.")
        if self.scaling != "raw":
            raise ValueError("TREE-G sums features along walks, so 'scaling' must stay 'raw'.")
