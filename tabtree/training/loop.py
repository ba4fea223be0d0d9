"""The one training loop. It trains a stack of runs, of which one run is the simplest case.

The device does an epoch of all runs, and the host waits for it once. Then each run decides for
itself what comes next.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.layers.sowing import without_sown
from tabtree.training.batches import Steps
from tabtree.training.config import TrainConfig
from tabtree.training.input_pipeline import TrainingFeed, ValidationFeed, prefetch
from tabtree.training.objective import Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.stacking import scheduler
from tabtree.training.stacking.batched_runs import lanes_for
from tabtree.training.stacking.matching import stacked_program
from tabtree.training.state import Deferred, RunState
from tabtree.training.steps import run_steps, start_epoch
from tabtree.training.tracking import Record, Tracker
from tabtree.training.warm_start import starting_variables


def train(
    objective: Objective,
    variables: Variables,
    problem: Problem,
    config: TrainConfig,
    seed: int,
    tracker: Tracker,
) -> Variables:
    """Trains `variables["params"]` on all devices, and returns the last or the best variables."""
    variables = starting_variables(without_sown(variables), problem.init_from)
    trainee = RunState(objective, variables, problem, config, seed, tracker)
    if not trainee.has_ended:
        scheduler.offer(trainee)  # under `stacked`, it comes back trained
    if not trainee.has_ended:
        stack = Stack([trainee])
        while not trainee.has_ended:
            stack.epoch()
    return trainee.result()


class Stack:
    """The runs may be at different epochs. One that has ended keeps its lane, which is ignored."""

    def __init__(self, trainees: Sequence[RunState]) -> None:
        self._trainees, first = trainees, trainees[0]
        programs = [first.program] if len(trainees) == 1 else list(map(stacked_program, trainees))
        self._lanes = lanes = lanes_for(programs)
        arrays = [trainee.fetch()[:2] for trainee in trainees]
        self._shapes = [list(map(np.shape, jax.tree.leaves(own))) for own in arrays]
        self._places = self._validation = None
        with lanes.context():
            self._learner, self._best = lanes.join(arrays)
            self._seeds = self._each(lambda trainee: np.uint32(trainee.seed))
            self._feed = TrainingFeed([trainee.batches for trainee in trainees], lanes)
            if first.places is not None:
                self._places = self._feed.resident_places([own.places for own in trainees])
            held = [own.problem.validation.inputs for own in trainees if own.problem.validation]
            if held and not self._overrides("predict"):
                self._validation = ValidationFeed(held, first.validation_fits_device, lanes)

    def epoch(self) -> None:
        self.report(self.advance())

    def advance(self) -> dict[int, Record]:
        """An epoch, and each run's record. One that fails keeps its error, and the others go on."""
        steps = [trainee.next_steps() for trainee in self._trainees]
        with self._lanes.context():
            self._before_epoch()
            losses, finite = zip(*prefetch(self._descend(steps)), strict=True)
            outputs = self._validation and self._validation.outputs(self._learner.model)
            losses, finite, outputs = jax.device_get((losses, finite[-1], outputs))

            records: dict[int, Record] = {}
            fetch = self._fetcher()
            for place, trainee in self._running():
                with _failing_alone(trainee):
                    own_losses, is_finite = self._lanes.lane((losses, finite), place)
                    own_losses = {
                        name: np.concatenate([part[name] for part in own_losses])[
                            : trainee.batches.n_steps
                        ]
                        for name in own_losses[0]
                    }
                    predict = partial(self._predictions, outputs, fetch, place)
                    records[place] = trainee.after_epoch(
                        steps[place], own_losses, is_finite, predict
                    )
            # One that ended earlier has no record, and its lane has since moved on.
            is_best = [
                n in records and own.keeps_this_epoch for n, own in enumerate(self._trainees)
            ]
            if self._best is not None and any(is_best):
                self._best = self._lanes.choose(is_best, self._learner.model, self._best)
        return records

    def report(self, records: dict[int, Record]) -> None:
        fetch = self._fetcher()
        for place, record in records.items():
            trainee = self._trainees[place]
            learner, best = (Deferred(partial(fetch, place, part)) for part in range(2))
            trainee.state = trainee.state._replace(learner=learner, best_variables=best)
            with _failing_alone(trainee):
                trainee.tracker.record(record, trainee.state, last=trainee.state.finished)

    def _descend(self, steps: list[Steps]) -> Iterator[tuple[dict, jax.Array]]:
        progress = self._each(lambda own: np.float32((own.state.epoch + 1) / own.config.epochs))
        for data, part in self._feed.epoch(steps):
            self._learner, losses, finite = self._lanes.call(
                run_steps, data, self._learner, part, self._seeds, progress
            )
            yield losses, finite

    def _before_epoch(self) -> None:
        variables = self._learner.variables
        if self._places is not None:
            epochs = self._each(lambda trainee: np.int32(trainee.state.epoch + 1))
            arguments = self._feed.resident, variables, self._places, epochs
            variables = self._lanes.call(start_epoch, *arguments)
        elif self._overrides("before_epoch"):  # on the host, so a run at a time
            fetch = self._fetcher()
            each = [fetch(place, 0).variables for place in range(len(self._trainees))]
            for place, trainee in self._running():
                with _failing_alone(trainee):
                    each[place] = trainee.program.objective.before_epoch(
                        each[place], trainee.problem.train, trainee.state.epoch + 1
                    )
            variables = self._lanes.join(jax.device_get(each))
        self._learner = self._learner._replace(variables=variables)

    def _predictions(self, outputs: Any, fetch: Callable, place: int) -> np.ndarray:
        trainee: Any = self._trainees[place]
        objective, inputs = trainee.program.objective, trainee.problem.validation.inputs
        if self._validation is None:
            return objective.predict(fetch(place, 0).model, inputs)
        return objective.by_row(self._validation.of_run(outputs, place), inputs)

    def _fetcher(self) -> Callable[[int, int], Any]:
        """A run's learner (part 0) or best variables (1), as they are now, without its padding."""
        lanes, shapes = self._lanes, self._shapes
        fetched = functools.cache(partial(jax.device_get, (self._learner, self._best)))

        @functools.cache
        def of_run(place: int) -> Any:
            leaves, structure = jax.tree.flatten(lanes.lane(fetched(), place))
            pairs = zip(leaves, shapes[place], strict=True)
            cut = (array[*map(slice, shape), ...].copy() for array, shape in pairs)
            return jax.tree.unflatten(structure, cut)

        return lambda place, part: of_run(place)[part]

    def _each(self, value_of: Callable[[RunState], Any]) -> Any:
        return self._lanes.join_for_a_call(list(map(value_of, self._trainees)))

    def _running(self) -> list[tuple[int, RunState]]:
        return [(place, own) for place, own in enumerate(self._trainees) if not own.has_ended]

    def _overrides(self, method: str) -> bool:
        objective = self._lanes.program.objective
        return getattr(type(objective), method) is not getattr(Objective, method)


@contextlib.contextmanager
def _failing_alone(trainee: RunState) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `train` raises it again, in the fit that it belongs to
        trainee.error = error
