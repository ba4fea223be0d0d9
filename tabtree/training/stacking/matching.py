"""Decides which runs can train in one stack."""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.training.input_pipeline import outputs_of_table
from tabtree.training.stacking.batched_runs import call_with_floats
from tabtree.training.stacking.constants import FieldPath, floats_in, without_floats
from tabtree.training.state import RunState
from tabtree.training.steps import Program, run_steps, start_epoch

_traceable: dict[tuple[Hashable, FieldPath], bool] = {}  # by a run's signature and a float's path


def stacked_program(run: RunState) -> Program:
    """Returns the run's program for use in a stack: the one that ignores padding, if it has one."""
    program = run.program
    padded = program.objective.for_padding() if program.optimiser.is_elementwise else None
    return program if padded is None else dataclasses.replace(program, objective=padded)


def matching_first(runs: Sequence[RunState]) -> list[RunState]:
    """Returns the first run, and the others that can train in one program with it."""
    if len(runs) == 1:
        return list(runs)
    first = runs[0]
    first_signature, first_floats = signature(first), floats_in(stacked_program(first))

    def matches(other: RunState) -> bool:
        return signature(other) == first_signature and all(
            value == first_floats[path] or _can_trace_float(first, path)
            for path, value in floats_in(stacked_program(other)).items()
        )

    return list(filter(matches, runs))


def signature(run: RunState) -> Hashable:
    """Returns all that the runs of a stack must have in common, but for floats."""
    program, validation = stacked_program(run), run.problem.validation
    is_padded = program is not run.program  # then only the arrays' ranks must agree

    def describe(tree: PyTree, part_of_shape: Callable[[tuple], Hashable]) -> tuple:
        leaves, structure = jax.tree.flatten(tree)
        shapes = (part_of_shape(np.shape(leaf)) for leaf in leaves)
        return structure, *shapes, *(getattr(leaf, "dtype", type(leaf)) for leaf in leaves)

    rows = run.batches.rows, validation and validation.inputs, run.start_epoch_rows
    return (
        without_floats(program),
        describe(run.arrays_on_host(), len if is_padded else tuple),
        describe(rows, lambda shape: shape[1:]),
        run.batches.size,
        run.batches.fits_device,
        run.validation_fits_device,
    )


def example_calls(run: RunState) -> list[tuple[Callable, tuple]]:
    """Returns the functions that an epoch calls on the device, for tracing.

    Each comes with the arguments that follow its program, in the shapes of a single run.
    """

    def with_first_axes(sizes: tuple[int, ...], tree: PyTree) -> PyTree:
        def shape_on_device(array: np.ndarray) -> jax.ShapeDtypeStruct:
            dtype = jax.dtypes.canonicalize_dtype(array.dtype)
            return jax.ShapeDtypeStruct((*sizes, *array.shape[1:]), dtype)

        return jax.tree.map(shape_on_device, tree)

    state, validation = run.arrays_on_host().train_state, run.problem.validation
    data = with_first_axes((run.batches.size,), run.batches.rows)
    steps = with_first_axes((1,), run.next_steps())
    calls: list[tuple[Callable, tuple]] = [
        (run_steps, (data, state, steps, np.uint32(0), np.float32(0)))
    ]
    if validation is not None:
        chunk = with_first_axes((1, run.program.objective.chunk_rows), validation.inputs)
        calls.append((outputs_of_table, (chunk, state.variables, np.int32(0))))
    if run.start_epoch_rows is not None:
        calls.append((start_epoch, (data, state.variables, run.start_epoch_rows, np.int32(1))))
    return [(inspect.unwrap(function), arguments) for function, arguments in calls]


def _can_trace_float(run: RunState, path: FieldPath) -> bool:
    """Returns false if Python code reads that float of the program, as in `if self.rate > 0`."""
    key = signature(run), path
    if key not in _traceable:
        try:
            for function, (shared, *arguments) in example_calls(run):
                traced = partial(call_with_floats, function, stacked_program(run))
                jax.eval_shape(traced, shared, {path: np.float32(0)}, *arguments)
            _traceable[key] = True
        except Exception:  # an error of any other cause comes up again in training
            _traceable[key] = False
    return _traceable[key]
