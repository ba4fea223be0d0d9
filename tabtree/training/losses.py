"""The regression losses that the setting `loss` takes by name: mae, quantile, poisson and tweedie.

Each says which statistic of the target a model learns. So it also decides how the targets are
scaled, how a network's values become outputs, and which scores are reported.

A loss is written once, for the arrays of JAX in training and for those of NumPy in scoring.
"""

import abc
import math
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import jax
import numpy as np

from tabtree.errors import InputError

Array = TypeVar("Array", jax.Array, np.ndarray)

NAMED_LOSSES = ("mae", "quantile", "poisson", "tweedie")
# A mean under the log link stays within e^±20 of the targets' own, so that it is finite and not 0.
_MAX_LOG_MEAN = 20.0


@dataclass(frozen=True)
class NamedLoss(abc.ABC):
    """Is a loss of one regression target, on the scale that `units` gives.

    Attributes:
        has_log_link: Whether the outputs are exp(logits). If not, they are the logits themselves.
        is_corrected: Whether the outputs are shifted by the `constant` of their held-out errors.
    """

    has_log_link: ClassVar[bool] = False
    is_corrected: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def statistic(self) -> str:
        """What the loss is least at, in words, such as "median"."""

    @abc.abstractmethod
    def losses(self, logits: Array, targets: Array) -> Array:
        """Returns the loss of each target, from a network's values of the same shape."""

    @abc.abstractmethod
    def constant(self, targets: np.ndarray, weights: np.ndarray) -> float:
        """Returns the one output whose loss on these targets [rows] is least."""

    @abc.abstractmethod
    def units(self, targets: np.ndarray) -> tuple[float, float]:
        """Returns the centre and the spread for targets [rows], trained as (y − centre) / spread.

        A logit of 0 then stands for `constant`, so a fresh network starts near the constant model.
        """

    @abc.abstractmethod
    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns the loss in the targets' units under its usual name. The arrays are [rows]."""

    def outputs(self, logits: Array) -> Array:
        """Turns a network's values into scaled predictions."""
        return logits

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Inverts `outputs`."""
        return outputs

    def require_valid(self, targets: np.ndarray) -> None:  # noqa: B027
        """Raises an `InputError` if the loss is not defined for some of these scaled targets."""

    def mean(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        """Returns the weighted mean loss of scaled predictions. The arrays are [rows]."""
        losses = self.losses(self.to_logits(outputs), targets.astype(np.float64))
        return float(np.average(losses, weights=weights))


@dataclass(frozen=True)
class Quantile(NamedLoss):
    """Is the pinball loss, which is least where a share `level` of the targets lies below."""

    level: float

    is_corrected: ClassVar[bool] = True

    @property
    def statistic(self) -> str:
        """Words such as "0.9 quantile"."""
        return f"{self.level:g} quantile"

    def losses(self, logits: Array, targets: Array) -> Array:
        """Returns τ·(y − ŷ) where the target y is above the prediction ŷ, else (1 − τ)·(ŷ − y)."""
        errors = targets - logits
        return (self.level - 0.5) * errors + 0.5 * abs(errors)

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> float:
        """Returns the weighted quantile."""
        return float(np.quantile(targets, self.level, weights=weights, method="inverted_cdf"))

    def units(self, targets: np.ndarray) -> tuple[float, float]:
        """Returns the quantile, and the mean distance from the median.

        A few huge targets would inflate the standard deviation, and squeeze all others together.
        """
        distances = np.abs(targets - np.median(targets))
        return self.constant(targets, np.ones(len(targets))), float(distances.mean())

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns "pinball_loss", and "share_below": that of targets at or below the prediction."""
        return {
            "pinball_loss": self.mean(outputs, targets, weights) * spread,
            "share_below": float(np.average(targets <= outputs, weights=weights)),
        }


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    """Is |y − ŷ|: twice the pinball loss of the median."""

    level: float = 0.5

    is_corrected: ClassVar[bool] = False  # a close fit draws it to neither side

    @property
    def statistic(self) -> str:
        """The word "median"."""
        return "median"

    def losses(self, logits: Array, targets: Array) -> Array:
        """Returns the absolute errors."""
        return abs(targets - logits)

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns "mae"."""
        return {"mae": self.mean(outputs, targets, weights) * spread}


@dataclass(frozen=True)
class Tweedie(NamedLoss):
    """Is the deviance of targets from 0 up whose variance grows as their mean μ to a `power`.

    The power 1 gives the Poisson deviance. A network's value is log μ.
    """

    power: float

    has_log_link: ClassVar[bool] = True

    @property
    def statistic(self) -> str:
        """The word "mean"."""
        return "mean"

    def losses(self, logits: Array, targets: Array) -> Array:
        """Returns the unit deviance of each target y from μ = exp(logit)."""
        xp, p, y = logits.__array_namespace__(), self.power, targets
        if p == 1:
            # d = 2 · (y·log(y/μ) − y + μ)
            return 2 * (y * (xp.log(xp.where(y > 0, y, 1)) - logits) - y + xp.exp(logits))
        # d = 2 · (y^(2−p) / ((1−p)(2−p)) − y·μ^(1−p) / (1−p) + μ^(2−p) / (2−p))
        # Where y is 0, μ falls without end, and 0·μ^(1−p) would come to be 0·∞.
        cross_term = y * xp.exp((1 - p) * xp.where(y > 0, logits, 0)) / (1 - p)
        mean_term = xp.exp((2 - p) * logits) / (2 - p)
        return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) - cross_term + mean_term)

    def constant(self, targets: np.ndarray, weights: np.ndarray) -> float:
        """Returns the weighted mean."""
        return float(np.average(targets, weights=weights))

    def units(self, targets: np.ndarray) -> tuple[float, float]:
        """Returns 0 and the mean size, so that scaled targets keep their sign and their zeros."""
        return 0.0, float(np.abs(targets).mean())

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns "deviance"."""
        self.require_valid(targets)
        return {"deviance": self.mean(outputs, targets, weights) * spread ** (2 - self.power)}

    def outputs(self, logits: Array) -> Array:
        """Returns μ = exp(logit)."""
        return logits.__array_namespace__().exp(logits.clip(-_MAX_LOG_MEAN, _MAX_LOG_MEAN))

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Returns log μ."""
        return np.log(np.maximum(outputs, math.exp(-_MAX_LOG_MEAN)))

    def require_valid(self, targets: np.ndarray) -> None:
        """Refuses negative targets."""
        if n_negative := np.count_nonzero(targets < 0):
            name = "poisson" if self.power == 1 else "tweedie"
            raise InputError(
                f"The loss {name!r} needs targets of 0 or more, but {n_negative:,} of "
                f"{targets.size:,} are negative. Mend those, or choose another loss."
            )
