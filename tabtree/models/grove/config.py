"""Grove's settings."""

import dataclasses
from typing import ClassVar, Literal, Self

from tabtree._utils.settings import Count, Natural, NonNegative, Positive, Rate, settings
from tabtree.core.variants import make_network, network_class
from tabtree.data.encoding.layout import Layout, Scaling
from tabtree.errors import InputError
from tabtree.models import dofen
from tabtree.models.grove.network import Grove
from tabtree.models.grove.variants import on_top_of
from tabtree.training.config import Schedule

_BAG_OVERSHOOT = 0.5


@settings
class Config(dofen.Config):
    """Holds the settings of Grove. The defaults are those of its estimators.

    Attributes:
        n_trees: The number of trees, whatever the number of columns. It is rounded up to fill
            disjoint forests. None takes `m` trees per column, as DOFEN does.
        own_thresholds: Whether each tree owns its conditions: soft thresholds that may test any
            column, and that start at values of the training rows. False takes DOFEN's Δ1 and
            shuffle, and needs n_trees=None, oblique=False and another `column_choice`.
        oblique: Whether each tree has one more condition, on a learned mix of up to 256 columns.
        disjoint_forests: Whether the trees are dealt into `n_forests` fixed forests. False draws
            overlapping forests anew at each step, as DOFEN does.
        expand_columns: Whether categories and missing values become numeric columns for the
            thresholds to cut: flags, and for many categories their frequency and mean target.
        category_pairs: With `expand_columns`, up to this many pairs of categorical columns get a
            mean target of their own. A pair is taken only if that tells more than the single
            columns' means do, and one of its columns has over 8 categories.
        gentle: Whether training starts near the constant model, and takes shorter steps in what
            all rows share: the embeddings, the head and the oblique conditions.
        m: The number of trees per column if `n_trees` is None. It also sets the size of forests
            that are not disjoint, as in DOFEN.
        depth: The number of thresholds in a tree. It is at least 2.
        n_train_forests: The number of forests that are drawn at each training step if they are not
            disjoint, or None for `n_forests`.
        condition_layers: The number of linear layers in DOFEN's Δ1, without `own_thresholds`.
        weight_layers: With 0, a tree's weight is a weighted sum of its conditions. Above 0, it
            comes from DOFEN's network Δ2, with this many linear layers.
        single_forest: Whether to use one forest of all the trees, without `disjoint_forests`.
        column_choice: How the trees get their columns. "importance" tests a column more often the
            more a quick boosted model needs it, and "random" tests all alike. "catboost" is
            DOFEN's ablation, without `own_thresholds`.
        overshoot: The epoch that is kept comes this share of the epochs after the best one. "auto"
            is 0.5 in a bag, whose average is at its best when each model is a little overfitted,
            and 0 for a single model.
    """

    networks: ClassVar = {Grove: {}, dofen.DOFEN: {}}

    n_trees: Count | None = Grove.n_trees
    own_thresholds: bool = Grove.own_thresholds
    oblique: bool = Grove.oblique
    disjoint_forests: bool = Grove.disjoint_forests
    expand_columns: bool = True
    category_pairs: Natural = 24
    gentle: bool = True

    depth: Count = Grove.depth
    n_forests: Count = Grove.n_forests
    hidden_size: Count = Grove.hidden_size
    weight_layers: Natural = Grove.weight_layers
    column_choice: Literal["importance", "random", "catboost"] = "importance"  # type: ignore[assignment]

    scaling: Scaling = "ranks"
    n_bags: Count = 8
    epochs: Count = 100
    batch_size: Count | Literal["auto"] = "auto"  # type: ignore[assignment]
    patience: Count | None = 6
    overshoot: NonNegative | Literal["auto"] = "auto"  # type: ignore[assignment]
    tolerance: Rate | Literal["auto"] = "auto"  # type: ignore[assignment]
    learning_rate: Positive = 0.04
    schedule: Schedule = "cosine"
    warmup_epochs: Natural = 1
    beta2: Rate | None = 0.99
    weight_decay: NonNegative = 0.005
    average_epochs: NonNegative = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.own_thresholds:
            if self.column_choice == "catboost" or self.condition_layers > 1:
                raise ValueError(
                    "column_choice='catboost' and 'condition_layers' need own_thresholds=False."
                )
        elif self.n_trees or self.oblique or self.column_choice == "importance":
            raise ValueError(
                "own_thresholds=False needs n_trees=None, oblique=False and column_choice='random'."
            )
        if not self.disjoint_forests:
            return
        if self.single_forest or self.n_train_forests:
            raise ValueError("'single_forest' and 'n_train_forests' need disjoint_forests=False.")
        if self.n_trees and self.m != Grove.m:
            raise ValueError("'m' has no effect on disjoint forests while 'n_trees' is set.")
        if not self.own_thresholds and self.m % self.n_forests:
            raise ValueError(
                f"'n_forests' ({self.n_forests}) must divide 'm' ({self.m}) to be disjoint."
            )

    def for_rows(self, n_rows: int) -> Self:
        """Returns these settings with a value for each that is "auto"."""
        config = super().for_rows(n_rows)
        if config.overshoot != "auto":
            return config
        return dataclasses.replace(config, overshoot=_BAG_OVERSHOOT if self.n_bags > 1 else 0.0)

    def build_network(self, layout: Layout, n_outputs: int, may_import: bool = False) -> Grove:
        """Returns the Flax module that these settings describe, as `dofen.Config` does.

        The setting `network` may name a subclass of `DOFEN` too. Its changes then apply to Grove.
        """
        cls = on_top_of(network_class(self, may_import, *self.networks), Grove)
        config = self if self.network is None else dataclasses.replace(self, network=cls)
        fields = self.field_values(Grove, layout, n_outputs)
        network = make_network(config, Grove, may_import, **fields)
        if self.own_thresholds and network.category_conditions is not dofen.CategoryConditions:
            raise InputError("Other 'category_conditions' need own_thresholds=False.")
        return network

    def search_space(self) -> dict[str, str]:
        """Returns DOFEN's space for `tabtree tune`, less `m` where that is not free to vary."""
        space = super().search_space()
        if self.n_trees or self.disjoint_forests:
            del space["m"]
        return space
