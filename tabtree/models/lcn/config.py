"""LCN's settings. The defaults are the paper's for a single classifier on Bace."""

from typing import ClassVar, Literal

from tabtree._utils.settings import Count, Named, Natural, Positive, Rate, Share, settings
from tabtree.core.variants import NetworkConfig
from tabtree.models.lcn.network import LCN, LLN
from tabtree.training.config import BatchSize, Schedule


@settings
class Config(NetworkConfig):
    networks: ClassVar = {LCN: {}, LLN: {"variant": "lln"}}

    # "lcn" is locally constant, "alcn" keeps the softplus, and "lln" is locally linear.
    variant: Literal["lcn", "alcn", "lln"] = "lcn"
    depth: Count = 12  # neurons, and so the depth of the tree
    dropconnect: Rate = 0.75
    negative_slope: Rate = 0.0  # above zero, the ReLU is leaky
    anneal: bool = True  # "lcn" only: move from softplus to ReLU over the epochs
    head_layers: Natural = 0  # hidden layers in g
    head_width: Count = 256

    # More than one member makes an ELCN, whose size is then chosen on the validation rows.
    n_members: Count = 1
    shrinkage: Share = 0.1

    epochs: Count = 30  # for each member
    batch_size: BatchSize = 64
    optimiser: Named = "sgd"
    learning_rate: Positive = 0.1
    schedule: Schedule = "step"

    @property
    def needs_validation(self) -> bool:
        return super().needs_validation or self.n_members > 1

    def __post_init__(self) -> None:
        if self.variant == "lln" and self.head_layers:
            raise ValueError("An LLN has a linear output, so 'head_layers' must be 0.")

    def search_space(self) -> dict[str, str]:
        """The paper's grid, and the optimiser's settings."""
        return {"depth": "2..12", "dropconnect": "0.0,0.25,0.5,0.75"} | super().search_space()
