"""Following the best validation score, for early stopping of epochs and boosting rounds alike."""

from typing import NamedTuple

from tabtree.errors import InputError
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem
from tabtree.training.scoring.metrics import as_cost


class BestScore(NamedTuple):
    step: int = 0
    cost: float = float("inf")

    def after(
        self, step: int, scores: dict[str, float], config: ModelConfig, tolerance: float = 0.0
    ) -> "BestScore":
        current = as_cost(scores, config.monitor)
        return BestScore(step, current) if current + tolerance * abs(current) < self.cost else self

    def has_waited_out(self, step: int, config: ModelConfig) -> bool:
        return config.patience is not None and step - self.step >= config.patience


def require_validation(problem: Problem, reason: str) -> None:
    if problem.validation is None:
        raise InputError(f"{reason} needs validation rows, and there are none.")


def validation_record(scores: dict[str, float]) -> dict[str, float]:
    return {f"validation_{name}": value for name, value in scores.items()}
