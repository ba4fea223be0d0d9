"""The training loop.

It trains a stack: runs that share one compiled program. Usually the stack holds a single run. In
each epoch the device trains all runs and predicts their validation rows, and the host waits for it
once. Then each run decides for itself what comes next.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.layers.sowing import without_sown
from tabtree.training.batches import Steps
from tabtree.training.config import TrainConfig
from tabtree.training.input_pipeline import TrainingPipeline, ValidationPipeline, prefetch
from tabtree.training.objective import Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.sown_terms import Scalars
from tabtree.training.stacking import scheduler
from tabtree.training.stacking.batched_runs import BatchedRuns, SingleRun
from tabtree.training.stacking.matching import stacked_program
from tabtree.training.state import LazyTree, RunArrays, RunState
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
    """Trains a network by gradient descent, on all devices.

    Args:
        objective: The model's loss and outputs.
        variables: The network's first variables. The optimiser trains `variables["params"]`.
        problem: The training rows, and any validation rows. If it has `init_from`, training starts
            from those variables instead.
        config: The epochs, batch size, optimiser, schedule and early stopping.
        seed: The seed of the batches' order and of each step's random key.
        tracker: Gets a record after each epoch. It may hold a checkpoint to resume from.

    Returns:
        The variables of the best epoch, if the config keeps that one, and otherwise of the last.

    Raises:
        DivergenceError: If the loss, the parameters or the predictions stop being finite.
    """
    variables = starting_variables(without_sown(variables), problem.init_from)
    run = RunState(objective, variables, problem, config, seed, tracker)
    if not run.has_ended:
        scheduler.wait_if_stacked(run)  # under `tabtree.stacked`, it comes back trained
    if not run.has_ended:
        stack = Stack([run])
        while not run.has_ended:
            stack.report(stack.train_epoch())
    return run.final_variables()


class Stack:
    """Holds the arrays of one or more runs on the devices, and trains them an epoch at a time.

    The runs may be at different epochs. One that has ended keeps its place in the arrays, where it
    is still computed but no longer read.
    """

    def __init__(self, runs: Sequence[RunState]) -> None:
        self._runs, first = runs, runs[0]
        self._executor = SingleRun(first.program)
        if len(runs) > 1:
            self._executor = BatchedRuns([stacked_program(run) for run in runs])

        arrays = [run.arrays_on_host() for run in runs]
        self._unpadded_shapes = [list(map(np.shape, jax.tree.leaves(tree))) for tree in arrays]
        self._start_epoch_rows = None
        self._validation = None
        with self._executor.device_context():
            self._train_state, self._best_variables = self._executor.put_per_run(arrays)
            self._seeds = self._executor.as_argument([np.uint32(run.seed) for run in runs])
            self._training = TrainingPipeline([run.batches for run in runs], self._executor)
            if first.start_epoch_rows is not None:
                row_indices = [run.start_epoch_rows for run in runs]
                self._start_epoch_rows = self._training.put_row_indices(row_indices)
            inputs = [run.problem.validation.inputs for run in runs if run.problem.validation]
            if inputs and not self._objective_overrides("predict"):
                keep_on_device = first.validation_fits_device
                self._validation = ValidationPipeline(inputs, keep_on_device, self._executor)

    def train_epoch(self) -> dict[int, Record]:
        """Trains and validates all runs for an epoch.

        Returns:
            The epoch's record, by the index of each run that is still training. A run that fails
            keeps its error and has no record, and the others go on.
        """
        steps = [run.next_steps() for run in self._runs]
        with self._executor.device_context():
            # The device trains, and predicts the validation rows.
            self._before_epoch()
            logs, is_finite = zip(*prefetch(self._take_steps(steps)), strict=True)
            outputs = None
            if self._validation is not None:
                outputs = self._validation.predict(self._train_state.eval_variables)
            logs, is_finite, outputs = jax.device_get((logs, is_finite[-1], outputs))

            # The host scores each run, and decides whether it goes on.
            records: dict[int, Record] = {}
            arrays_of = self._host_copies()
            for index, run in self._active_runs():
                with _keeping_error(run):
                    run_logs, run_is_finite = self._executor.of_run((logs, is_finite), index)
                    predict = partial(self._validation_outputs, index, outputs, arrays_of)
                    records[index] = run.end_epoch(steps[index], run_logs, run_is_finite, predict)
            self._keep_best(records)
        return records

    def report(self, records: dict[int, Record]) -> None:
        """Hands each run's record to its tracker, which may log it and save a checkpoint."""
        arrays_of = self._host_copies()
        for index, record in records.items():
            run = self._runs[index]
            run.checkpoint = run.checkpoint._replace(arrays=LazyTree(partial(arrays_of, index)))
            with _keeping_error(run):
                run.tracker.record(record, run.checkpoint, last=run.checkpoint.finished)

    def _take_steps(self, steps: list[Steps]) -> Iterator[tuple[Scalars, jax.Array]]:
        """Takes the epoch's steps: in one call, or in several if the rows are streamed."""
        progress = self._executor.as_argument([np.float32(run.progress) for run in self._runs])
        for data, some_steps in self._training.epoch(steps):
            # For one run, this is run_steps(program, data, state, steps, seed, progress).
            self._train_state, logs, is_finite = self._executor.call(
                run_steps, data, self._train_state, some_steps, self._seeds, progress
            )
            yield logs, is_finite

    def _before_epoch(self) -> None:
        """Runs the objective's work between epochs, such as dNDF's leaf update. Most have none."""
        variables = self._train_state.variables
        if self._start_epoch_rows is not None:
            epochs = self._executor.as_argument([np.int32(run.next_epoch) for run in self._runs])
            data, row_indices = self._training.on_device, self._start_epoch_rows
            variables = self._executor.call(start_epoch, data, variables, row_indices, epochs)
        elif self._objective_overrides("before_epoch"):  # on the host, so one run at a time
            arrays_of = self._host_copies()
            by_run = [arrays_of(index).train_state.variables for index in range(len(self._runs))]
            for index, run in self._active_runs():
                with _keeping_error(run):
                    by_run[index] = run.program.objective.before_epoch(
                        by_run[index], run.problem.train, run.next_epoch
                    )
            variables = self._executor.put_per_run(jax.device_get(by_run))
        self._train_state = self._train_state._replace(variables=variables)

    def _validation_outputs(
        self, index: int, outputs: list[np.ndarray], arrays_of: Callable[[int], RunArrays]
    ) -> np.ndarray:
        run = self._runs[index]
        assert run.problem.validation is not None
        objective, inputs = run.program.objective, run.problem.validation.inputs
        if self._validation is None:
            return objective.predict(arrays_of(index).train_state.eval_variables, inputs)
        return objective.by_row(self._validation.of_run(outputs, index), inputs)

    def _keep_best(self, records: dict[int, Record]) -> None:
        # A run that ended earlier has no record, and its arrays on the device have since moved on.
        keeps = [index in records and run.keeps_this_epoch for index, run in enumerate(self._runs)]
        if self._best_variables is not None and any(keeps):
            current = self._train_state.eval_variables
            self._best_variables = self._executor.select(keeps, current, self._best_variables)

    def _host_copies(self) -> Callable[[int], RunArrays]:
        """Returns a function from a run's index to its arrays as they are now, without padding.

        Nothing leaves the device until that function is called.
        """
        batched, shapes = self._executor, self._unpadded_shapes
        on_device = RunArrays(self._train_state, self._best_variables)
        fetch = functools.cache(partial(jax.device_get, on_device))
        return functools.cache(lambda index: _unpad(batched.of_run(fetch(), index), shapes[index]))

    def _active_runs(self) -> list[tuple[int, RunState]]:
        return [(index, run) for index, run in enumerate(self._runs) if not run.has_ended]

    def _objective_overrides(self, method: str) -> bool:
        objective = self._executor.program.objective
        return getattr(type(objective), method) is not getattr(Objective, method)


def _unpad(tree: PyTree, shapes: list[tuple[int, ...]]) -> PyTree:
    leaves, structure = jax.tree.flatten(tree)
    pairs = zip(leaves, shapes, strict=True)
    unpadded = [array[*map(slice, shape), ...].copy() for array, shape in pairs]
    return jax.tree.unflatten(structure, unpadded)


@contextlib.contextmanager
def _keeping_error(run: RunState) -> Iterator[None]:
    """Ends only this run if the block fails. `train` raises the error again, in the run's fit."""
    try:
        yield
    except Exception as error:
        run.error = error
