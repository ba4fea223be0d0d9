"""DOFEN's settings."""

import dataclasses
from typing import Any, ClassVar, Literal

from tabtree._utils.settings import Count, Rate, settings
from tabtree.core.variants import NetworkConfig, make_network
from tabtree.data.encoding.layout import Layout, Scaling
from tabtree.models.dofen.network import DOFEN


@settings
class Config(NetworkConfig):
    """Holds the settings of DOFEN. The defaults are the paper's.

    Attributes:
        m: The size of the pool, which has m × columns trees. Each column gives m × `depth`
            conditions.
        depth: The number of conditions in a tree, the paper's d. It is at least 2.
        n_forests: The number of forests whose logits are averaged to predict.
        n_train_forests: The number of forests that are drawn at each training step, or None for
            `n_forests`. Fewer give the same expected gradient in less time.
        n_heads: The number of weights per tree. Each mixes its own slice of the embeddings.
            Above 1 this is the paper's multi-head variant, which is unrelated to the head Δ3.
        hidden_size: The width of the trees' embeddings and of the head Δ3.
        dropout: The dropout rate in the trees' networks Δ2 and in the head Δ3.
        condition_layers: The number of linear layers in Δ1, which turns a column into conditions.
        weight_layers: The number of linear layers in Δ2, which turns a tree's conditions into its
            weight.
        output_layers: The number of linear layers in the head Δ3.
        single_forest: Whether to use one forest of all the trees, which is the paper's first
            ablation.
        column_choice: How the trees get their columns. "random" is the paper's shuffle. With
            "catboost", its second ablation, each tree tests the columns of one tree of a fitted
            CatBoost model.
    """

    networks: ClassVar = {DOFEN: {}}
    largest_automatic_batch: ClassVar[int] = 128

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

    def build_network(self, layout: Layout, n_outputs: int, may_import: bool = False) -> DOFEN:
        """Returns the Flax module that these settings describe.

        Args:
            layout: The numeric and categorical columns that it reads.
            n_outputs: The number of its logits.
            may_import: Whether a module that `network` or its options name may be imported. A
                name that comes from a model file must not be.
        """
        return make_network(self, DOFEN, may_import, **self.field_values(DOFEN, layout, n_outputs))

    def field_values(self, module: type[DOFEN], layout: Layout, n_outputs: int) -> dict[str, Any]:
        """Returns those of a Flax module's fields that the settings and the data decide."""
        names = {field.name for field in dataclasses.fields(module)}
        values = {name: value for name, value in vars(self).items() if name in names}
        sizes = {"n_numeric": layout.n_numeric, "cardinalities": layout.cardinalities}
        return {**values, **sizes, "n_outputs": n_outputs}

    def search_space(self) -> dict[str, str]:
        """Returns the paper's grid, with the optimiser's settings, for `tabtree tune`."""
        grid = {"m": "16,32,64", "depth": "3,4,6,8", "dropout": "0.0,0.1,0.2"}
        return grid | super().search_space()
