"""Cross-validating several models within a time limit.

A round tries every model on one fold. Only whole rounds count, so all are scored on the same rows.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tabtree.data import holdout
from tabtree.data.files.training_data import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import InputError
from tabtree.workflows.comparison.trials import Trial

# Takes a model's name, the fold's number and a limit in seconds. Gives the trial, or why it failed.
# Raises TimeoutError.
Attempt = Callable[[str, int, float], Trial | str]


@dataclass
class Results:
    """What a comparison found.

    Attributes:
        trials: By model, a trial for each fold that counts.
        dropped: By model, why it has none.
        was_interrupted: Whether the user pressed Ctrl-C.
    """

    trials: dict[str, list[Trial]]
    dropped: dict[str, str] = field(default_factory=dict)
    was_interrupted: bool = False


def run_rounds(
    names: Sequence[str],
    n_folds: int,
    attempt: Attempt,
    seconds: float = math.inf,
    clock: Callable[[], float] = time.monotonic,
) -> Results:
    """Tries every model on one fold after another, for as long as the time lasts.

    Args:
        names: The models, in the order in which to try them.
        n_folds: The number of folds.
        attempt: Runs one trial.
        seconds: The limit for all trials together.
        clock: Gives the time in seconds.
    """
    results, deadline = Results({name: [] for name in names}), clock() + seconds
    for number in range(n_folds):
        this_round: dict[str, Trial] = {}
        started = clock()
        waiting = list(results.trials)
        for name in waiting:
            left = deadline - clock()
            # On the first fold, no model may starve those after it.
            limit = left / 2 if number == 0 and name != waiting[-1] else left
            try:
                result = attempt(name, number, limit)
            except KeyboardInterrupt:
                if not (number or this_round):
                    raise
                if not number:  # the models that have done the first fold can still be compared
                    untried = [name for name in results.trials if name not in this_round]
                    results.dropped |= dict.fromkeys(untried, "interrupted")
                    results.trials = {name: [trial] for name, trial in this_round.items()}
                results.was_interrupted = True
                return results
            except TimeoutError:
                if number:
                    return results
                result = f"out of time, after {max(limit, 0):.0f} s on the first fold"
            if isinstance(result, str):
                results.dropped[name] = result
                del results.trials[name]
            else:
                this_round[name], result = result, f"fitted in {result.fit_seconds:.1f} s"
            print(f"[fold {number + 1}/{n_folds}] {name}: {result}", file=sys.stderr)
        for name, trial in this_round.items():
            results.trials[name].append(trial)
        # The first round's times include compilation, so they say little about the next.
        if number and clock() - started > deadline - clock():
            break
    return results


def make_folds(loaded: TrainingData, n_folds: int, seed: int) -> list[Fold]:
    """Returns the folds on which all models are scored, if the user's rows are enough for them."""
    folds = holdout.folds(loaded.examples, n_folds, loaded.task == "classification", seed)
    if (n_scored := sum(len(held) for _, held in folds)) < 2 * n_folds:
        raise InputError(f"{n_folds} folds need {2 * n_folds} rows to score, not {n_scored}.")
    return folds
