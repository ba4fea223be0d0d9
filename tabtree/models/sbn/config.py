"""SBN's settings. The defaults are those of the journal paper, but for `monitor`."""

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
    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification",)
    networks: ClassVar = {SBN: {}}

    train_w1: bool = True
    train_w2: bool = False
    n_trees: Count | None = None  # of the teacher; by default classes + round(log₂ features) + 1
    max_leaves: Count | None = None  # a cap on the paper's cycle of leaf limits
    teacher_seed: Seed | None = None  # by default the run's seed

    epochs: Count = 1500
    batch_size: BatchSize = 128
    learning_rate: Positive = 0.1
    weight_decay: NonNegative = 1e-3
    beta2: Rate = 0.98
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

    def search_space(self) -> dict[str, str]:
        own = {"train_w2": "false,true", "max_leaves": "16,64,256,none"}
        return super().search_space() | own | {"learning_rate": "log:0.003..0.3"}
