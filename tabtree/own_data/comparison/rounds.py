"""Cross-validating several models within a time limit.

A round tries every model on one fold. Only whole rounds count, so all are scored on the same rows.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabtree.errors import InputError
from tabtree.own_data.comparison.trials import Trial

# Takes a model's name, the held-out rows and a limit in seconds. Gives the trial, or why it failed.
# Raises TimeoutError.
Attempt = Callable[[str, np.ndarray, float], Trial | str]


@dataclass
class Results:
    trials: dict[str, list[Trial]]  # by model, one for each fold that counts
    dropped: dict[str, str] = field(default_factory=dict)  # by model: why
    was_interrupted: bool = False


def run_rounds(
    names: Sequence[str],
    folds: Sequence[np.ndarray],
    attempt: Attempt,
    seconds: float = math.inf,
    clock: Callable[[], float] = time.monotonic,
) -> Results:
    results, deadline = Results({name: [] for name in names}), clock() + seconds
    for number, held in enumerate(folds):
        found: dict[str, Trial] = {}
        waiting = list(results.trials)
        for name in waiting:
            left = deadline - clock()
            # On the first fold, no model may starve those after it.
            limit = left / 2 if number == 0 and name != waiting[-1] else left
            try:
                result = attempt(name, held, limit)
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
            print(f"[fold {number + 1}/{len(folds)}] {name}: {result}", file=sys.stderr)
        for name, trial in found.items():
            results.trials[name].append(trial)
        # The first round's times include compilation, so they say little about the next.
        if number and sum(trial.fit_seconds for trial in found.values()) > deadline - clock():
            break
    return results


def make_folds(targets: np.ndarray, n_folds: int, stratify: bool, seed: int) -> list[np.ndarray]:
    """Each fold's held-out rows. The only row of a class always trains."""
    order = np.random.default_rng(seed).permutation(len(targets))
    if stratify:
        classes = pd.factorize(targets[order])[0]
        by_class = np.argsort(classes, kind="stable")
        order = order[by_class][np.bincount(classes)[classes[by_class]] > 1]
    if len(order) < 2 * n_folds:
        raise InputError(f"{n_folds} folds need {2 * n_folds} rows to score, not {len(order)}.")
    return [np.sort(order[number::n_folds]) for number in range(n_folds)]
