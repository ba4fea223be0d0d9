"""DOFEN's settings. The defaults are the paper's."""

from typing import Literal

from tabtree.data.encoding import Scaling
from tabtree.models.dofen.network import DOFEN
from tabtree.settings import Count, Rate, settings
from tabtree.training.config import TrainConfig


@settings
class Config(TrainConfig):
    # `DOFEN` describes each of these.
    m: Count = DOFEN.m
    depth: Count = DOFEN.depth
    n_forests: Count = DOFEN.n_forests
    n_train_forests: Count | None = DOFEN.n_train_forests
    n_heads: Count = DOFEN.n_heads
    hidden_size: Count = DOFEN.hidden_size
    dropout: Rate = DOFEN.dropout
    condition_layers: Count = DOFEN.condition_layers
    weight_layers: Count = DOFEN.weight_layers
    output_layers: Count = DOFEN.output_layers
    single_forest: bool = DOFEN.single_forest

    # The paper's second ablation: each tree tests the columns of one tree of a fitted CatBoost.
    column_choice: Literal["random", "catboost"] = "random"

    scaling: Scaling = "quantile"
    epochs: Count = 500

    def __post_init__(self) -> None:
        if self.hidden_size % self.n_heads:
            raise ValueError(
                f"'n_heads' ({self.n_heads}) must divide 'hidden_size' ({self.hidden_size})."
            )
        if self.depth < 2:
            raise ValueError("'depth' must be at least 2: Δ2 normalises over a tree's conditions.")
