"""The settings of a locally constant network, or of an ensemble of them."""

from typing import ClassVar, Literal

from tabtree._utils.settings import Count, Named, Natural, Positive, Rate, Share, settings
from tabtree.core.variants import NetworkConfig
from tabtree.models.lcn.network import LCN, LLN
from tabtree.training.config import BatchSize, Schedule


@settings
class Config(NetworkConfig):
    """Holds LCN's settings. The defaults are the paper's for a single classifier on Bace.

    In an ensemble, the training settings (`epochs` and the rest) apply to each member.

    Attributes:
        variant: "lcn" is locally constant, and so an oblique tree. "alcn" keeps the softplus in
            prediction too, and "lln" has a linear output, which makes it locally linear.
        depth: The number of neurons, which is the depth of the tree.
        dropconnect: The probability that training drops a weight, drawn anew for each row. High
            values suit sparse fingerprints; dense tables want far less.
        negative_slope: The slope of the ReLU below zero. Above 0, the ReLU is leaky.
        anneal: Whether training moves from softplus to ReLU over the epochs. It only applies to
            the variant "lcn".
        head_layers: The number of hidden layers in the head g, which maps the Jacobian to outputs.
        head_width: The number of units in each hidden layer of the head.
        n_members: The largest number of boosted networks. More than one makes an ELCN, whose size
            is chosen on the validation rows among the powers of two and `n_members`.
        shrinkage: The factor on each member's output in an ELCN.
    """

    networks: ClassVar = {LCN: {}, LLN: {"variant": "lln"}}

    variant: Literal["lcn", "alcn", "lln"] = "lcn"
    depth: Count = 12
    dropconnect: Rate = 0.75
    negative_slope: Rate = 0.0
    anneal: bool = True
    head_layers: Natural = 0
    head_width: Count = 256

    n_members: Count = 1
    shrinkage: Share = 0.1

    epochs: Count = 30
    batch_size: BatchSize = 64
    optimiser: Named = "sgd"
    learning_rate: Positive = 0.1
    schedule: Schedule = "step"

    @property
    def needs_validation(self) -> bool:
        """Tells whether fitting needs validation rows, as choosing an ensemble's size does."""
        return super().needs_validation or self.n_members > 1

    def __post_init__(self) -> None:
        if self.variant == "lln" and self.head_layers:
            raise ValueError("An LLN has a linear output, so 'head_layers' must be 0.")

    def search_space(self) -> dict[str, str]:
        """Returns what `tabtree tune` searches: the paper's grid and the optimiser's settings."""
        return {"depth": "2..12", "dropconnect": "0.0,0.25,0.5,0.75"} | super().search_space()
