"""Follows the best validation score, for early stopping of epochs and boosting rounds alike."""

from typing import NamedTuple

from tabtree.errors import InputError
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem
from tabtree.training.scoring.metrics import as_cost


class BestScore(NamedTuple):
    """Holds the best epoch or round so far, and its score, signed so that lower is better."""

    step: int = 0
    cost: float = float("inf")

    def after(
        self, step: int, scores: dict[str, float], config: ModelConfig, tolerance: float = 0.0
    ) -> "BestScore":
        """Returns the best after this step, which must gain a share `tolerance` to replace it."""
        cost = as_cost(scores, config.monitor)
        return BestScore(step, cost) if cost + tolerance * abs(cost) < self.cost else self

    def is_out_of_patience(self, step: int, config: ModelConfig) -> bool:
        """Returns whether `patience` steps have passed since the best one."""
        return config.patience is not None and step - self.step >= config.patience


def require_validation(problem: Problem, reason: str) -> None:
    """Refuses a problem without validation rows. `reason` says what needs them."""
    if problem.validation is None:
        raise InputError(f"{reason} needs validation rows, and there are none.")


def validation_record(scores: dict[str, float]) -> dict[str, float]:
    """Returns the scores under their names in the history, such as "validation_loss"."""
    return {f"validation_{name}": value for name, value in scores.items()}
