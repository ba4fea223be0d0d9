"""The settings of TREE-G."""

from typing import Annotated, ClassVar, Literal

import pydantic

from tabtree._utils.settings import Count, Natural, NonNegative, Share, settings
from tabtree.data.encoding.layout import Scaling, TaskKind
from tabtree.data.graphs.edge_values import EdgeInput
from tabtree.errors import unknown
from tabtree.models.treeg.walks import CARRIER_NAMES, WALK_TYPES
from tabtree.training.config import ModelConfig


@settings
class Config(ModelConfig):
    """Holds TREE-G's settings: those of the split function, of one tree and of the ensemble.

    Attributes:
        max_walk_length: The length of the longest walk that a split may count: the paper's d.
            A directed graph is walked both ways.
        max_ancestor_distance: How many levels up a split may look for a subset of the vertices:
            the paper's a. 0 turns subsets off.
        walk_types: The ways in which a subset may restrict the walks: "source", "cycle", "target"
            and "target_source". Tasks on vertices use only the first two.
        aggregates: The ways to reduce the values at a graph's vertices to one number: "sum",
            "mean", "min", "max", or the dotted name of a `treeg.Aggregate`. For graph tasks only.
        constant_feature: Whether a feature of ones is added, so that splits can count plain walks.
        min_walk_length: The length of the shortest walk that a split may count. Beyond the paper.
        normalise: Whether walks use D^−½ (A + I) D^−½ in place of A, as a GCN does, so that long
            ones average where plain ones explode. Beyond the paper.
        edge_inputs: What is used of the edges' own data: "weights", "labels", both or neither.
            Beyond the paper.
        neighbour_extremes: Whether a split may also test the lowest or the highest value at which
            the walks to a vertex start, and not only the sum. For vertex tasks only. It triples
            the walks to compute. Beyond the paper.
        max_leaves: The most leaves that a tree may have. The best leaf is split first.
        max_depth: The greatest depth of a tree.
        min_leaf_size: The fewest training graphs or vertices that a leaf may hold.
        min_gain: The gain that a split must exceed to be made.
        n_bins: The number of histogram bins over a node's range of each candidate split. None
            gives exact splits.
        walk_type_share: The probability that a node may use each walk type.
        feature_share: The share of the features that is drawn for each tree.
        ensemble: "boosting", or one of two forests that are beyond the paper: "bagged" gives each
            tree a bootstrap sample, and "randomised" gives each candidate one random threshold.
        n_rounds: The number of boosting rounds, or of trees in a forest.
        learning_rate: The factor on each tree's values in boosting.
        l2: The penalty λ on the leaves' values in boosting, which is added to each leaf's Hessian.
        single_tree: Whether to grow one tree, whose leaves hold means or class shares, in place
            of an ensemble.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = (*ModelConfig.tasks, "multioutput")
    takes_graphs: ClassVar[bool] = True

    # The split function.
    max_walk_length: Annotated[int, pydantic.Field(ge=0, le=8)] = 2
    max_ancestor_distance: Natural = 2
    walk_types: tuple[str, ...] = ("source", "cycle", "target", "target_source")
    aggregates: tuple[str, ...] = ("sum", "mean", "min", "max")
    constant_feature: bool = True

    # Beyond the paper.
    min_walk_length: Natural = 0
    normalise: bool = False
    edge_inputs: tuple[EdgeInput, ...] = ()
    neighbour_extremes: bool = False

    # One tree.
    max_leaves: Annotated[int, pydantic.Field(ge=2, le=4096)] = 10
    max_depth: Count = 10
    min_leaf_size: Count = 10
    min_gain: NonNegative = 0.0
    n_bins: Annotated[int, pydantic.Field(ge=2, le=1024)] | None = 32
    walk_type_share: Share = 1.0
    feature_share: Share = 1.0

    # The ensemble.
    ensemble: Literal["boosting", "bagged", "randomised"] = "boosting"
    n_rounds: Count = 50
    learning_rate: Share = 0.1
    l2: NonNegative = 1.0
    single_tree: bool = False

    scaling: Scaling = "raw"

    @property
    def averages(self) -> bool:
        """Tells whether the leaves hold means or class shares, and not Newton steps."""
        return self.single_tree or self.ensemble != "boosting"

    def aggregates_for(self, per_vertex: bool) -> tuple[str, ...]:
        """Returns the names that a split's `aggregate` counts in, for vertices or for graphs."""
        if per_vertex:
            return CARRIER_NAMES if self.neighbour_extremes else CARRIER_NAMES[:1]
        return self.aggregates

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
        """Returns what `tabtree tune` searches: the paper's d and a, and the trees' size."""
        lengths = f"{self.min_walk_length}..{max(self.max_walk_length, 2)}"
        space = {"max_walk_length": lengths, "max_ancestor_distance": "0..2"}
        space |= {"max_leaves": "6,10,20,32", "min_leaf_size": "log:1..30"}
        return space | ({} if self.averages else {"learning_rate": "log:0.02..0.5"})
