"""Settings that several baselines have."""

from collections.abc import Mapping
from typing import Any

from tabtree._utils.settings import Count, NonNegative, Share, settings
from tabtree.data.encoding.layout import Scaling
from tabtree.training.config import ModelConfig


@settings
class SteplessConfig(ModelConfig):
    """Holds the settings of a model that has no epochs or rounds to choose the best of."""

    def __post_init__(self) -> None:
        if self.keeps_best:
            raise ValueError("This model has no steps, so no 'patience' or 'restore_best'.")


@settings
class BoosterConfig(ModelConfig):
    """Holds the settings of XGBoost, LightGBM and CatBoost. None takes the library's default.

    Attributes:
        n_rounds: The greatest number of boosting rounds.
        learning_rate: The factor by which each tree is shrunk.
        max_depth: The greatest depth of a tree.
        l2: The strength of the L2 penalty on the leaves' values.
        feature_share: The share of the columns that is drawn for each tree, or in CatBoost for each
            split.
    """

    n_rounds: Count | None = None
    learning_rate: Share | None = None
    max_depth: Count | None = None
    l2: NonNegative | None = None
    feature_share: Share | None = None

    scaling: Scaling = "raw"  # a shift would change the bins, since LightGBM keeps one for zero

    def __post_init__(self) -> None:
        if self.restore_best or self.monitor != "loss":
            raise ValueError("The boosting libraries stop by 'patience' on the loss only.")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        space = {"learning_rate": "log:0.01..0.3", "max_depth": "3..10", "l2": "log:0.1..30"}
        rounds = {} if self.patience else {"n_rounds": "log:50..1000"}
        return space | rounds | {"feature_share": "0.5..1.0"}

    def library_options(self, library_names: Mapping[str, str]) -> dict[str, Any]:
        """Returns the settings that are not None, as keyword arguments for the library.

        Args:
            library_names: The library's name for each setting that it calls differently.
        """
        names = ("n_rounds", "learning_rate", "max_depth", "l2", "feature_share")
        return {
            library_names.get(name, name): getattr(self, name)
            for name in names
            if getattr(self, name) is not None
        }
