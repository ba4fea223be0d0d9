"""The settings of a symbolic branch network and of its teacher."""

from typing import ClassVar

from tabtree._utils.settings import (
    Count,
    Named,
    Natural,
    NonNegative,
    Positive,
    Rate,
    Seed,
    Share,
    settings,
)
from tabtree.core.variants import NetworkConfig
from tabtree.data.encoding.layout import TaskKind
from tabtree.models.sbn.network import SBN
from tabtree.training.config import BatchSize, Schedule


@settings
class Config(NetworkConfig):
    """Holds SBN's settings. The defaults are the journal paper's, but for the stopping rule.

    The teacher is the small forest of extremely randomised trees whose branches become the
    network's hidden units.

    Attributes:
        train_w1: Whether W1, the weights from features to branches, is trained. Otherwise it
            keeps the values that the teacher gave it.
        train_w2: Whether W2, the weights from branches to classes, is trained.
        n_trees: The number of trees in the teacher. None takes the paper's rule,
            classes + round(log₂ features) + 1.
        max_leaves: The most leaves that a tree of the teacher may have. None keeps the paper's
            cycle of limits (16, 64, 256, ...) as it is.
        teacher_seed: The seed of the teacher alone. None takes the seed of the fit.
        keep_last: Whether a run that stops early keeps its last epoch, and not its best. With
            `monitor="loss"`, that is the stopping rule of the authors' code.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification",)
    networks: ClassVar = {SBN: {}}

    train_w1: bool = True
    train_w2: bool = False
    n_trees: Count | None = None
    max_leaves: Count | None = None
    teacher_seed: Seed | None = None
    keep_last: bool = False

    epochs: Count = 1500
    batch_size: BatchSize = 128
    learning_rate: Positive = 0.1
    weight_decay: NonNegative = 1e-3
    beta2: Rate | None = 0.98
    schedule: Schedule = "plateau"
    warmup_epochs: Natural = 5
    decay_epochs: Count = 35
    decay_factor: Share = 0.5
    min_learning_rate: NonNegative = 1e-4
    monitor: Named = "accuracy"
    patience: Count | None = 100
    restore_best: bool = True

    def __post_init__(self) -> None:
        if self.max_leaves == 1:
            raise ValueError("'max_leaves' must be at least 2.")

    def step_to_keep(self, best_step: int) -> int:
        """Under `keep_last`, returns the last epoch: both the patience and `overshoot` are over."""
        overshot = super().step_to_keep(best_step)
        if self.keep_last and self.patience is not None:
            return max(best_step + self.patience, overshot)
        return overshot

    def search_space(self) -> dict[str, str]:
        """Returns what `tabtree tune` searches: the regime, the teacher's size, the optimiser."""
        architecture = {"train_w2": "false,true", "max_leaves": "16,64,256,none"}
        return super().search_space() | architecture | {"learning_rate": "log:0.003..0.3"}
