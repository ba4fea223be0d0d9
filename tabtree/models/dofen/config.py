"""DOFEN's settings. The defaults are the paper's."""

from typing import ClassVar, Literal

from tabtree._utils.settings import Count, Natural, Rate, settings
from tabtree.core.variants import NetworkConfig
from tabtree.data.encoding.layout import Scaling
from tabtree.models.dofen.network import DOFEN


@settings
class Config(NetworkConfig):
    networks: ClassVar = {DOFEN: {}}
    largest_automatic_batch: ClassVar[int] = 128

    # `DOFEN` describes each of these.
    m: Count = DOFEN.m
    depth: Count = DOFEN.depth
    n_forests: Count = DOFEN.n_forests
    n_train_forests: Count | None = DOFEN.n_train_forests
    n_heads: Count = DOFEN.n_heads
    hidden_size: Count = DOFEN.hidden_size
    dropout: Rate = DOFEN.dropout
    condition_layers: Count = DOFEN.condition_layers
    weight_layers: Natural = DOFEN.weight_layers
    output_layers: Count = DOFEN.output_layers
    single_forest: bool = DOFEN.single_forest
    own_thresholds: bool = DOFEN.own_thresholds
    n_trees: Count | None = DOFEN.n_trees
    disjoint_forests: bool = DOFEN.disjoint_forests
    oblique: bool = DOFEN.oblique

    # Beyond the paper too.
    expand_columns: bool = False  # categories and gaps become numeric columns: see `expansion`
    gentle: bool = (
        False  # it starts near the constant model, and what all trees share learns slowly
    )

    # The paper's second ablation: each tree tests the columns of one tree of a fitted CatBoost.
    # "importance", beyond the paper, has `own_thresholds` test the useful columns more often.
    column_choice: Literal["random", "catboost", "importance"] = "random"

    scaling: Scaling = "quantile"
    epochs: Count = 500

    def __post_init__(self) -> None:
        if self.hidden_size % self.n_heads:
            raise ValueError(
                f"'n_heads' ({self.n_heads}) must divide 'hidden_size' ({self.hidden_size})."
            )
        if self.depth < 2:
            raise ValueError("'depth' must be at least 2: Δ2 normalises over a tree's conditions.")
        if not self.own_thresholds and (self.n_trees or self.column_choice == "importance"):
            raise ValueError("'n_trees' and column_choice='importance' need 'own_thresholds'.")
        if self.oblique and not self.own_thresholds:
            raise ValueError("'oblique' needs 'own_thresholds'.")
        if self.own_thresholds and (self.column_choice == "catboost" or self.condition_layers > 1):
            raise ValueError(
                "column_choice='catboost' and 'condition_layers' need own_thresholds=False."
            )
        if self.disjoint_forests and (self.single_forest or self.n_train_forests):
            raise ValueError("'single_forest' and 'n_train_forests' need disjoint_forests=False.")
        if self.disjoint_forests and self.n_trees and self.m != DOFEN.m:
            raise ValueError("'m' has no effect on disjoint forests while 'n_trees' is set.")
        name, size = ("n_trees", self.n_trees) if self.n_trees else ("m", self.m)
        if self.disjoint_forests and size % self.n_forests:
            raise ValueError(
                f"'n_forests' ({self.n_forests}) must divide {name!r} ({size}) to be disjoint."
            )

    def search_space(self) -> dict[str, str]:
        """The paper's grid, and the optimiser's settings."""
        sizes = {} if self.n_trees or self.disjoint_forests else {"m": "16,32,64"}
        return sizes | {"depth": "3,4,6,8", "dropout": "0.0,0.1,0.2"} | super().search_space()
