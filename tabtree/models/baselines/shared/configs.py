"""Settings that several baselines have."""

from collections.abc import Mapping

from tabtree._utils.settings import Count, NonNegative, Share, settings
from tabtree.data.encoding.layout import Scaling
from tabtree.training.config import ModelConfig


@settings
class SteplessConfig(ModelConfig):
    def __post_init__(self) -> None:
        if self.keeps_best:
            raise ValueError("This model has no steps, so no 'patience' or 'restore_best'.")


@settings
class BoosterConfig(ModelConfig):
    """Of XGBoost, LightGBM and CatBoost. None stands for the library's own default."""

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
        space = {"learning_rate": "log:0.01..0.3", "max_depth": "3..10", "l2": "log:0.1..30"}
        rounds = {} if self.patience else {"n_rounds": "log:50..1000"}
        return space | rounds | {"feature_share": "0.5..1.0"}

    def library_options(self, library_names: Mapping[str, str]) -> dict[str, int | float]:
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
