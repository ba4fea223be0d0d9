"""Searching a config's settings on its validation rows. Only the winner meets the test rows."""

import dataclasses
import json
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabtree.errors import InputError
from tabtree.runs.choices import dimension
from tabtree.runs.config import resolve
from tabtree.runs.config_files import read_config, with_value
from tabtree.runs.execution.jobs import Executor, Job
from tabtree.runs.experiment import Run
from tabtree.runs.parts import cut_parts
from tabtree.runs.run import load_data
from tabtree.runs.tables.plan import usual_metric
from tabtree.runs.tables.runner import Again, Runner
from tabtree.runs.tuning.proposals import N_RANDOM, Proposer
from tabtree.runs.tuning.report import Trial, write_outcome
from tabtree.training.scoring.metrics import BUILTIN_METRICS, as_cost
from tabtree.training.scoring.scorers import find_scorer

ROUND = 1 + N_RANDOM  # trials that are proposed together, and so can run together


@dataclass
class Search:
    name: str  # of the config
    overrides: Mapping[str, Any]
    given_space: Mapping[str, str]  # as typed; if empty, the model's own
    metric: str | None
    folder: Path

    def __post_init__(self) -> None:
        self._config = config = resolve(read_config(self.name, self.overrides))
        for key in self.given_space:
            if not key.startswith("model."):
                raise InputError(f"A search may vary only 'model.*' settings, not {key!r}.")
            if key in self.overrides:
                raise InputError(f"{key!r} is both searched by --space and set by --config.{key}.")
        shipped = {f"model.{key}": own for key, own in config.model.search_space().items()}
        texts = self.given_space or {k: v for k, v in shipped.items() if k not in self.overrides}
        if not texts:
            raise InputError("Nothing is left to search. Give --space, as in model.depth=2..8.")
        self.texts, self._space = texts, {key: dimension(key, text) for key, text in texts.items()}
        if self.metric is None and config.model.monitor != "loss":
            self.metric = config.model.monitor
        self._scorers = () if self.metric in (None, *BUILTIN_METRICS) else (str(self.metric),)
        for scorer in self._scorers:
            find_scorer(scorer)
        if cut_parts(load_data(config.data), config.data).validation is None:
            raise InputError(
                "This config has no validation rows to choose on. Take another data.protocol, or "
                "cut some from its training rows with --config.data.inner_fold=0."
            )

    def run(self, executor: Executor, n_trials: int, at_once: int, again: Again) -> str:
        """The first trial is the config as it stands. Returns the text of table.md."""
        runner, proposer = Runner(executor, again), Proposer(self._space, self._config.seed)
        trials: list[Trial] = []
        proposed: list[tuple[int | None, Trial]] = [(None, self._trial({}))]

        def if_new(settings: dict[str, Any]) -> Trial | None:
            trial, known = self._trial(settings), [*trials, *(own for _, own in proposed)]
            return None if any(own.job.folder == trial.job.folder for own in known) else trial

        while len(trials) < n_trials:
            while len(proposed) < min(at_once, n_trials - len(trials)):
                if (found := proposer.ask(if_new)) is not None:
                    proposed.append(found)
                elif proposer.refusal is not None and len(trials) + len(proposed) == 1:
                    raise proposer.refusal
                else:
                    n_trials = len(trials) + len(proposed)
                    print(f"warning: The space gave only {n_trials} trials.", file=sys.stderr)
            runner.execute([trial.job for _, trial in proposed])
            for ticket, trial in proposed:
                trials.append(self._scored(trial, runner))
                if ticket is not None:
                    proposer.tell(ticket, trials[-1].cost)
            proposed.clear()
        if proposer.refusal is not None:
            print(f"warning: Some draws were not valid. {proposer.refusal}", file=sys.stderr)

        best = min(trials, key=lambda trial: trial.cost)
        if best.error:
            raise InputError(f"Every trial failed. The first: {trials[0].error}")
        test = self._test_scores(best, runner)
        runner.warn_of_stale_runs()
        values = read_config(self.name, {**self.overrides, **best.settings})
        return write_outcome(self.folder, self.texts, str(self.metric), trials, best, values, test)

    def _trial(self, settings: dict[str, Any]) -> Trial:
        values = read_config(self.name, {**self.overrides, **settings})
        job = Job.of(with_value(values, "data.max_test_rows", 0), self.folder.resolve() / "runs")
        return Trial(settings, dataclasses.replace(job, scorers=self._scorers))

    def _scored(self, trial: Trial, runner: Runner) -> Trial:
        if not trial.job.is_finished():
            return trial._replace(cost=math.inf, error=runner.gaps.outcomes[trial.job.folder].error)
        report: Any = trial.job.report()
        scores = report["metrics"]["validation"]
        self.metric = self.metric or usual_metric(scores)
        if self.metric not in scores:
            raise InputError(
                f"The metric {self.metric!r} is not defined on these validation rows. Give "
                f"--metric one of: {', '.join(scores)}."
            )
        cost, seconds = as_cost(scores, self.metric), report["seconds"]["fit"]
        return trial._replace(scores=scores, cost=cost, seconds=seconds)

    def _test_scores(self, best: Trial, runner: Runner) -> dict[str, float]:
        """Of the very model that won, and on a worker, since this may be a login node."""
        data, scorers = self._config.data, self._scorers

        def test_scores(run: Run) -> dict[str, float]:
            test = cut_parts(load_data(data), data).test
            return {} if test is None else run.model.evaluate(test.inputs, test.targets, scorers)

        runner.execute([job := dataclasses.replace(best.job, measures=(test_scores,))])
        if not job.is_finished():
            raise InputError(f"The winner could not be scored: {runner.gaps.failures[-1].error}")
        return json.loads(job.measure_file(test_scores).read_text("utf-8"))
