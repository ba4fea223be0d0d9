"""Cross-validating several models within a time limit.

A round tries every model on one fold. Only whole rounds count, so all are scored on the same rows.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tabtree.data import holdout
from tabtree.data.files.for_fitting import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import InputError
from tabtree.workflows.comparison.trials import Trial

# Takes a model's name, the fold's number and a limit in seconds. Gives the trial, or why it failed.
# Raises TimeoutError.
Attempt = Callable[[str, int, float], Trial | str]


@dataclass
class Results:
    trials: dict[str, list[Trial]]  # by model, one for each fold that counts
    dropped: dict[str, str] = field(default_factory=dict)  # by model: why
    was_interrupted: bool = False


def run_rounds(
    names: Sequence[str],
    n_folds: int,
    attempt: Attempt,
    seconds: float = math.inf,
    clock: Callable[[], float] = time.monotonic,
) -> Results:
    results, deadline = Results({name: [] for name in names}), clock() + seconds
    for number in range(n_folds):
        found: dict[str, Trial] = {}
        started = clock()
        waiting = list(results.trials)
        for name in waiting:
            left = deadline - clock()
            # On the first fold, no model may starve those after it.
            limit = left / 2 if number == 0 and name != waiting[-1] else left
            try:
                result = attempt(name, number, limit)
            except KeyboardInterrupt:
                if not (number or found):
                    raise
                if not number:  # the models that have done the first fold can still be compared
                    results.dropped |= {n: "interrupted" for n in results.trials if n not in found}
                    results.trials = {name: [trial] for name, trial in found.items()}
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
                found[name], result = result, f"fitted in {result.fit_seconds:.1f} s"
            print(f"[fold {number + 1}/{n_folds}] {name}: {result}", file=sys.stderr)
        for name, trial in found.items():
            results.trials[name].append(trial)
        # The first round's times include compilation, so they say little about the next.
        if number and clock() - started > deadline - clock():
            break
    return results


def make_folds(loaded: TrainingData, n_folds: int, seed: int) -> list[Fold]:
    cuts = holdout.folds(loaded.examples, n_folds, loaded.task == "classification", seed)
    if (n_scored := sum(len(held) for _, held in cuts)) < 2 * n_folds:
        raise InputError(f"{n_folds} folds need {2 * n_folds} rows to score, not {n_scored}.")
    return cuts
