"""The names of the scores that tables and searches report."""

from collections.abc import Mapping

from tabtree.core.scores import ALL_SCORES
from tabtree.training.scoring.metrics import BUILTIN_METRICS, as_cost, lower_is_better
from tabtree.training.scoring.scorers import find_scorer


def cost_of(scores: Mapping[str, float], metric: str) -> float:
    """Returns one of a part's scores, signed so that lower is better."""
    return scores[metric] if lower_is_better(metric) else as_cost(scores, metric)


def default_metric(scores: Mapping[str, float]) -> str:
    """Returns the score that is reported where none is named: accuracy, or else R² or RMSE."""
    return next(name for name in ("accuracy", "r2", "rmse") if name in scores)


def scorers_for(metric: str) -> tuple[str, ...]:
    """Returns what must be evaluated for a metric, beyond the scores of every run's report.

    Raises:
        InputError: If the name is neither one that `tabtree fit` prints nor a scorer's.
    """
    if metric in BUILTIN_METRICS:
        return ()
    if metric not in ALL_SCORES:
        find_scorer(metric)
    return (metric,)
