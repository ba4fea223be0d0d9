"""The settings that every model has, and those of the training loop."""

import dataclasses
import math
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from tabtree._utils.settings import (
    Count,
    Named,
    Natural,
    NonNegative,
    Options,
    Positive,
    Rate,
    Share,
    no_options,
    settings,
)
from tabtree.data.encoding.layout import Scaling, TaskKind

Schedule = Literal["constant", "cosine", "step", "plateau"]
# "auto" is a number before any model sees it.
_OR_AUTO = pydantic.WrapValidator(lambda own, check: own if str(own) == "auto" else check(own))
BatchSize = Annotated[Count, _OR_AUTO]
# On more rows an epoch is dear, and the score so steady that chance keeps setting tiny records.
_MANY_ROWS, _THEIR_TOLERANCE = 20_000, 0.003
# These reach the device as data, or never leave the host.
_NEVER_COMPILED = frozenset(
    {"monitor", "patience", "epochs", "learning_rate", "min_learning_rate", "teacher_seed"}
    | {"schedule", "warmup_epochs", "decay_epochs", "decay_factor", "weight_decay", "n_bags"}
    | {"calibrate", "overshoot", "tolerance"}
)


@settings
class ModelConfig:
    """The base of every model's `Config`."""

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression", "multilabel")
    takes_graphs: ClassVar[bool] = False  # and if not, tables, sparse matrices and images

    scaling: Scaling = "standard"  # of numeric columns
    monitor: Named = "loss"  # the validation score that decides what is best
    patience: Count | None = None  # stop after this many steps without a better score
    restore_best: bool = False  # keep the best step even without `patience`, which always does
    calibrate: bool = False  # make probabilities as sure as held-out rows bear out

    @property
    def keeps_best(self) -> bool:
        return self.restore_best or self.patience is not None

    @property
    def needs_validation(self) -> bool:
        return self.keeps_best or self.calibrate

    def for_rows(self, n_rows: int) -> Self:
        """With a value for each setting that is "auto"."""
        return self

    def compiled_in(self) -> dict[str, Any]:
        """The settings that may decide what is compiled."""
        return {name: value for name, value in vars(self).items() if name not in _NEVER_COMPILED}

    def search_space(self) -> dict[str, str]:
        """What `tabtree tune` searches by default, with values as `--space` takes them."""
        return {}


@settings
class TrainConfig(ModelConfig):
    """The base of the `Config` of a model that trains by gradient descent."""

    tasks: ClassVar[tuple[TaskKind, ...]] = (*ModelConfig.tasks, "multioutput")
    largest_automatic_batch: ClassVar[int] = 256

    epochs: Count = 100
    batch_size: BatchSize = 256
    # More than one: so many models, which each hold out a fold of the rows, and are averaged.
    n_bags: Count = 1

    loss: Named | None = None  # (outputs, targets) → a loss per row; by default the task's own

    optimiser: Named = "adamw"  # any of optax's, or a function from a rate to a transformation
    optimiser_options: Options = no_options()
    clip_norm: Positive | None = None  # the gradient's greatest length, over all parameters
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.0  # decoupled, as in AdamW
    momentum: Rate = 0.9  # Adam's β₁, or SGD's Nesterov momentum
    beta2: Rate = 0.999
    # Above 0, what is scored and kept is a moving average of the parameters, over about so many
    # epochs. It does for every epoch what a falling rate does for the last.
    average_epochs: NonNegative = 0.0
    # The epoch that is kept comes this share after the best. The mean of a bag is at its best when
    # each of its models is a little overfitted.
    overshoot: NonNegative = 0.0
    # An epoch is the new best only if it betters the validation score by this share of it.
    tolerance: Annotated[Rate, _OR_AUTO] = 0.0

    # "step" multiplies the rate by `decay_factor` on entering each epoch whose number, from 1, is
    # a multiple of `decay_epochs`. "plateau" does so after more than `decay_epochs` without a
    # better validation score.
    schedule: Schedule = "constant"
    warmup_epochs: Natural = 0
    decay_epochs: Count = 10
    decay_factor: Share = 0.1
    min_learning_rate: NonNegative = 0.0

    # Training rows beyond this size stay on the host and are streamed, with the same result.
    device_data_mb: NonNegative = 1024

    @property
    def needs_validation(self) -> bool:
        return super().needs_validation or self.schedule == "plateau"

    def for_rows(self, n_rows: int) -> Self:
        """An automatic batch is about a 32nd of the rows, and at least 16."""
        size = 2 ** max(round(math.log2(max(n_rows, 1) / 32)), 4)
        automatic: dict[str, Any] = {
            "batch_size": min(size, self.largest_automatic_batch),
            "tolerance": _THEIR_TOLERANCE * (n_rows > _MANY_ROWS),
        }
        own = {name: new for name, new in automatic.items() if str(getattr(self, name)) == "auto"}
        return dataclasses.replace(self, **own) if own else self

    def search_space(self) -> dict[str, str]:
        """The rate is searched around the config's own, which suits its optimiser."""
        rates = f"log:{self.learning_rate / 10:.3g}..{self.learning_rate * 10:.3g}"
        return {"learning_rate": rates, "weight_decay": "log:1e-6..0.1"}
