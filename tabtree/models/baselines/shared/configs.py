"""Settings that several baselines have."""

from collections.abc import Mapping
from typing import Any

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

    def options(self, names: Mapping[str, str]) -> dict[str, Any]:
        """The settings that were given, under the library's `names` where those differ."""
        own = (name for name in BoosterConfig.__annotations__ if name != "scaling")
        given = {name: getattr(self, name) for name in own}
        return {names.get(name, name): value for name, value in given.items() if value is not None}
