"""Which runs can share a stack."""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.training.input_pipeline import outputs_of_table
from tabtree.training.stacking.batched_runs import with_traced_floats
from tabtree.training.stacking.constants import Path, floats_in, without_floats
from tabtree.training.state import RunState
from tabtree.training.steps import Program, run_steps, start_epoch

_may_vary: dict[tuple[Hashable, Path], bool] = {}


def stacked_program(trainee: RunState) -> Program:
    """Its program among others: the one that ignores padding, if it has one."""
    program = trainee.program
    padded = program.objective.for_padding() if program.optimiser.is_elementwise else None
    return program if padded is None else dataclasses.replace(program, objective=padded)


def companions(trainees: Sequence[RunState]) -> list[RunState]:
    """The first, and those that can train in one program with it."""
    if len(trainees) == 1:
        return list(trainees)
    first, shape = trainees[0], shape_of(trainees[0])
    floats = floats_in(stacked_program(first))

    def matches(other: RunState) -> bool:
        own = floats_in(stacked_program(other)).items()
        return shape_of(other) == shape and all(
            value == floats[path] or _can_be_data(first, path) for path, value in own
        )

    return list(filter(matches, trainees))


def shape_of(trainee: RunState) -> Hashable:
    """All that runs of a stack must have in common, but for floats."""
    program, validation = stacked_program(trainee), trainee.problem.validation
    is_padded = program is not trainee.program

    def outline(tree: Any, of_shape: Callable[[tuple], Hashable]) -> tuple:
        leaves, structure = jax.tree.flatten(tree)
        shapes = (of_shape(np.shape(leaf)) for leaf in leaves)
        return structure, *shapes, *(getattr(leaf, "dtype", type(leaf)) for leaf in leaves)

    rows = trainee.batches.rows, validation and validation.inputs, trainee.places
    return (
        without_floats(program),
        outline(trainee.fetch()[:2], len if is_padded else tuple),
        outline(rows, lambda shape: shape[1:]),
        trainee.batches.size,
        trainee.batches.fit_the_device,
        trainee.validation_fits_device,
    )


def example_calls(trainee: RunState) -> list[tuple[Callable, tuple]]:
    """What an epoch calls on the device, with arguments of one run's shapes after the program."""

    def with_rows(leading: tuple[int, ...], tree: Any) -> Any:
        return jax.tree.map(lambda a: jax.ShapeDtypeStruct((*leading, *a.shape[1:]), a.dtype), tree)

    learner, batches = trainee.fetch().learner, trainee.batches
    data, steps = with_rows((batches.size,), batches.rows), with_rows((1,), trainee.next_steps())
    calls: list[tuple[Callable, tuple]] = [
        (run_steps, (data, learner, steps, np.uint32(0), np.float32(0)))
    ]
    if (validation := trainee.problem.validation) is not None:
        chunk = with_rows((1, trainee.program.objective.chunk_rows), validation.inputs)
        calls.append((outputs_of_table, (chunk, learner.variables, np.int32(0))))
    if trainee.places is not None:
        calls.append((start_epoch, (data, learner.variables, trainee.places, np.int32(1))))
    return [(inspect.unwrap(function), arguments) for function, arguments in calls]


def _can_be_data(trainee: RunState, path: Path) -> bool:
    """Not if Python code reads that float, as in `if self.rate > 0`."""
    program = stacked_program(trainee)
    if (key := (shape_of(trainee), path)) not in _may_vary:
        try:
            for function, (shared, *own) in example_calls(trainee):
                traced = partial(with_traced_floats, function, program)
                jax.eval_shape(traced, shared, {path: np.float32(0)}, *own)
            _may_vary[key] = True
        except Exception:  # an error of any other cause comes up again in training
            _may_vary[key] = False
    return _may_vary[key]
