"""Searching a config's settings on its validation rows. Only the winner meets the test rows."""

import dataclasses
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
from tabtree.runs.execution.runner import Retrain, Runner
from tabtree.runs.experiment import Run
from tabtree.runs.folder import RunFolder, read_json
from tabtree.runs.metrics import cost_of, default_metric, scorers_for
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data
from tabtree.runs.tables.report import Summary
from tabtree.runs.tuning.proposals import N_RANDOM, Proposer
from tabtree.runs.tuning.report import SearchResult, Trial
from tabtree.runs.workdir import claim_workdir

TRIALS_PER_ROUND = 1 + N_RANDOM  # they are proposed together, and so can run together


@dataclass
class Search:
    """Holds a search, which is checked as it is made.

    Attributes:
        name: A packaged config's name, or the path of a `.py` file.
        overrides: Settings that are fixed, by dotted keys.
        space: The values of each searched setting, as they are typed. If empty, the model's own.
        metric: The validation score to choose by. None takes the config's `monitor` or, if that is
            the loss, accuracy or R².
        folder: The work folder.
    """

    name: str
    overrides: Mapping[str, Any]
    space: Mapping[str, str]
    metric: str | None
    folder: Path

    def __post_init__(self) -> None:
        self._config = config = resolve(read_config(self.name, self.overrides))
        for key in self.space:
            if not key.startswith("model."):
                raise InputError(f"A search may vary only 'model.*' settings, not {key!r}.")
            if key in self.overrides:
                raise InputError(f"{key!r} is both searched by --space and set by --config.{key}.")
        if not self.space:
            space = {f"model.{key}": text for key, text in config.model.search_space().items()}
            self.space = {key: text for key, text in space.items() if key not in self.overrides}
        if not self.space:
            raise InputError("Nothing is left to search. Give --space, as in model.depth=2..8.")
        self._dimensions = {key: dimension(key, text) for key, text in self.space.items()}
        if self.metric is None and config.model.monitor != "loss":
            self.metric = config.model.monitor
        self._scorers = scorers_for(self.metric or "loss")
        if split_parts(load_data(config.data), config.data).validation is None:
            raise InputError(
                "This config has no validation rows to choose on. Take another data.protocol, or "
                "cut some from its training rows with --config.data.inner_fold=0."
            )

    def run(self, executor: Executor, n_trials: int, per_round: int, retrain: Retrain) -> Summary:
        """Does the search, or resumes it, and writes its files.

        Args:
            executor: Where the trials are trained.
            n_trials: Their number. The first is the config as it stands.
            per_round: How many are proposed at once.
            retrain: Which trials with earlier work are trained afresh.
        """
        claim_workdir(self.folder)
        runner = Runner(executor, retrain)
        trials = self._run_trials(runner, n_trials, per_round)
        winner = min(range(len(trials)), key=lambda number: trials[number].cost)
        if trials[winner].error:
            raise InputError(f"Every trial failed. The first: {trials[0].error}")
        test_scores = self._test_scores(trials[winner], runner)
        config = read_config(self.name, {**self.overrides, **trials[winner].settings})
        result = SearchResult(self.space, str(self.metric), trials, winner, config, test_scores)
        return result.write(self.folder)

    def _run_trials(self, runner: Runner, n_trials: int, per_round: int) -> list[Trial]:
        proposer = Proposer(self._dimensions, self._config.seed)
        trials: list[Trial] = []
        proposed: list[tuple[int | None, Trial]] = [(None, self._trial({}))]  # by Optuna's number

        def if_new(settings: dict[str, Any]) -> Trial | None:
            trial, known = self._trial(settings), [*trials, *(pair[1] for pair in proposed)]
            return None if any(other.job.name == trial.job.name for other in known) else trial

        while len(trials) < n_trials:
            while len(proposed) < min(per_round, n_trials - len(trials)):
                if (proposal := proposer.ask(if_new)) is not None:
                    proposed.append(proposal)
                elif proposer.refusal is not None and len(trials) + len(proposed) == 1:
                    raise proposer.refusal
                else:
                    n_trials = len(trials) + len(proposed)
                    print(f"warning: The space gave only {n_trials} trials.", file=sys.stderr)
            runner.execute(trial.job for _, trial in proposed)
            for number, trial in proposed:
                trials.append(self._scored(trial, runner))
                if number is not None:
                    proposer.tell(number, trials[-1].cost)
            proposed.clear()
        if proposer.refusal is not None:
            print(f"warning: Some draws were not valid. {proposer.refusal}", file=sys.stderr)
        return trials

    def _trial(self, settings: dict[str, Any]) -> Trial:
        values = read_config(self.name, {**self.overrides, **settings})
        values = with_value(values, "data.max_test_rows", 0)
        return Trial(
            settings, Job.of(values, self.folder.resolve() / "runs", scorers=self._scorers)
        )

    def _scored(self, trial: Trial, runner: Runner) -> Trial:
        staleness = trial.job.staleness()
        if (report := trial.job.report()) is None:
            outcome = runner.unfinished[trial.job.folder]
            # Only a fault of its own settings may count against a trial, since it could have won.
            if outcome.obstacle == "process":
                raise InputError(
                    f"{outcome.error} Only one search at a time can use {self.folder}."
                )
            if staleness is not None and staleness.is_edit:
                raise InputError(outcome.error)
            return trial._replace(error=outcome.error)
        scores = report["metrics"]["validation"]
        self.metric = self.metric or default_metric(scores)
        if self.metric not in scores:
            raise InputError(
                f"The metric {self.metric!r} is not defined on these validation rows. Give "
                f"--metric one of: {', '.join(scores)}."
            )
        return trial._replace(
            scores=scores,
            cost=cost_of(scores, self.metric),
            seconds=report["seconds"]["fit"],
            stale=staleness.cause if staleness else "",
        )

    def _test_scores(self, best: Trial, runner: Runner) -> dict[str, float]:
        """Scores the very model that won. A worker does it, since this may be a login node."""
        data, scorers = self._config.data, self._scorers

        def test_scores(run: Run) -> dict[str, float]:
            test = split_parts(load_data(data), data).test
            return {} if test is None else run.model.evaluate(test.inputs, test.targets, scorers)

        job = dataclasses.replace(best.job, measures=(test_scores,))
        file = RunFolder(job.folder).measure_file(test_scores.__name__)
        if file.exists() and scorers:  # an earlier search may have had another metric
            file.unlink()
        runner.execute([job])
        if outcome := runner.unfinished.get(job.folder):
            raise InputError(f"The winner could not be scored: {outcome.error}")
        return read_json(file)
