"""From a JAX function of any number of rows to ONNX nodes, one primitive at a time.

What does not depend on the rows is computed here, and loops are unrolled. jax2onnx 0.13 would be
the library for this, but under jax 0.10 it fails on `vmap`, on `nn.Dense` and on `%`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.extend.core
import numpy as np

from tabtree.errors import InputError
from tabtree.export.builder import Builder, Value, for_one_row

_SAME = {
    **{
        name: name.capitalize() for name in ("add", "sub", "mul", "div", "max", "min", "neg", "abs")
    },
    **{name: name.capitalize() for name in ("exp", "log", "tanh", "sqrt", "erf", "floor", "sign")},
    **{name: name.capitalize() for name in ("and", "or", "not", "pow", "sin", "cos")},
    **{"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"},
    **{"add_any": "Add", "logistic": "Sigmoid", "stop_gradient": "Identity", "copy": "Identity"},
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint")
# Those that only move values, with the places of the operands that hold values and not indices.
_MOVES = {
    **dict.fromkeys(("slice", "dynamic_slice", "gather", "rev"), (0,)),
    **{"dynamic_update_slice": (0, 1), "scatter": (0, 2), "pad": (0, 1)},
}


def translate(
    graph: Builder, function: Callable, inputs: Mapping[str, tuple[int, Any]]
) -> list[str]:
    """`inputs` has the width and dtype of each value that is an argument."""
    shapes = [jax.ShapeDtypeStruct((graph.rows, width), dtype) for width, dtype in inputs.values()]
    try:
        program = jax.make_jaxpr(function)(*shapes)
    except (TypeError, ValueError) as error:
        raise InputError(
            "This network cannot be exported, since it needs the number of rows. In place of "
            f"len(x), write x.shape[0]. JAX says: {error!s:.200}"
        ) from error
    return _run(graph, program, list(inputs))  # type: ignore[return-value]


def _run(graph: Builder, program: Any, arguments: list[Value]) -> list[Value]:
    jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    values = dict(
        zip(
            [*jaxpr.constvars, *jaxpr.invars],
            [*map(np.asarray, constants), *arguments],
            strict=True,
        )
    )

    def read(variable: Any) -> Value:
        if isinstance(variable, jax.extend.core.Literal):
            return np.asarray(variable.val, getattr(variable.aval, "dtype", None))
        return values[variable]

    for step in _needed(jaxpr):
        values |= zip(step.outvars, _step(graph, step, list(map(read, step.invars))), strict=True)
    return list(map(read, jaxpr.outvars))


def _needed(jaxpr: Any) -> list[Any]:
    needed, steps = set(map(id, jaxpr.outvars)), []
    for step in reversed(jaxpr.eqns):
        if needed.intersection(map(id, step.outvars)):
            needed.update(map(id, step.invars))
            steps.append(step)
    return steps[::-1]


def _step(graph: Builder, step: Any, inputs: list[Value]) -> list[Value]:
    name, options, results = step.primitive.name, step.params, [own.aval for own in step.outvars]
    if name in _CALLS:
        return _run(graph, options.get("jaxpr") or options["call_jaxpr"], inputs)
    if all(0 in for_one_row(own.shape) for own in results):  # as of a table with no categories
        return [np.zeros(for_one_row(own.shape), own.dtype) for own in results]
    has_rows = any(_rows_axis(own.shape) is not None for own in results)
    if not has_rows and all(isinstance(own, np.ndarray) for own in inputs):
        found = step.primitive.bind(*inputs, **options)
        return list(map(np.asarray, found if step.primitive.multiple_results else [found]))
    if name == "scan":
        return _unrolled(graph, step, inputs)
    if len(results) == 1 and (value := _single(graph, step, inputs)) is not None:
        return [value]
    raise InputError(f"This network cannot be exported: there is no rule for JAX's {name!r}.")


def _single(graph: Builder, step: Any, inputs: list[Value]) -> Value | None:
    name, options, result = step.primitive.name, step.params, step.outvars[0].aval
    node, first, one = graph.node, inputs[0] if inputs else "", np.ones((), result.dtype)
    shapes = [own.aval.shape for own in step.invars]
    if name in _SAME:
        return node(_SAME[name], *inputs)
    if name in _REDUCTIONS:
        return node(_REDUCTIONS[name], first, np.array(options["axes"], np.int64), keepdims=0)
    if name in _MOVES:
        return _moved(graph, step, inputs)
    match name:
        case "ne":
            return node("Not", node("Equal", *inputs))
        case "square":
            return node("Mul", first, first)
        case "integer_pow":
            return node("Pow", first, one * options["y"])
        case "rsqrt":
            return node("Div", one, node("Sqrt", first))
        case "log1p":
            return node("Log", node("Add", first, one))
        case "expm1":
            return node("Sub", node("Exp", first), one)
        case "erfc":
            return node("Sub", one, node("Erf", first))
        case "rem":
            return node("Mod", *inputs, fmod=1)
        case "select_n" if len(inputs) == 3 and result.dtype != bool:
            return node("Where", first, inputs[2], inputs[1])
        case "convert_element_type":
            return graph.cast(first, result.dtype)
        case "reshape" | "squeeze" if options.get("dimensions") is None or name == "squeeze":
            return graph.reshape(first, shapes[0], result.shape)
        case "transpose":
            return graph.transpose(first, options["permutation"])
        case "broadcast_in_dim":
            sizes = dict(zip(options["broadcast_dimensions"], shapes[0], strict=True))
            spaced = tuple(sizes.get(axis, 1) for axis in range(result.ndim))
            value = graph.reshape(first, shapes[0], spaced)
            return (
                value
                if spaced == result.shape
                else node("Expand", value, graph.shape(result.shape))
            )
        case "concatenate":
            kept = [
                own
                for own, shape in zip(inputs, shapes, strict=True)
                if 0 not in for_one_row(shape)
            ]
            return node("Concat", *kept, axis=options["dimension"])
        case "stack":
            axis = np.array([options["axis"]])
            return node(
                "Concat", *(node("Unsqueeze", own, axis) for own in inputs), axis=options["axis"]
            )
        case "dot_general":
            return _product(graph, inputs, shapes, options["dimension_numbers"], result.shape)
    return None


def _product(graph: Builder, inputs: list[Value], shapes: list, axes: Any, result: tuple) -> Value:
    """As one matrix product: [batch, left's own, summed] @ [batch, summed, right's own]."""
    matrices, sizes = [], []
    for side, (value, shape, summed, batch) in enumerate(zip(inputs, shapes, *axes, strict=True)):
        own = [axis for axis in range(len(shape)) if axis not in (*summed, *batch)]
        groups = (batch, summed, own) if side else (batch, own, summed)
        order = [axis for group in groups for axis in group]
        sizes.append(
            tuple(math.prod(shape[axis] for axis in group) for group in groups)[not batch :]
        )
        arranged = tuple(shape[axis] for axis in order)
        matrices.append(graph.reshape(graph.transpose(value, order), arranged, sizes[-1]))
    return graph.reshape(graph.node("MatMul", *matrices), (*sizes[0][:-1], sizes[1][-1]), result)


def _moved(graph: Builder, step: Any, inputs: list[Value]) -> Value | None:
    """Under fixed indices, every row's values move alike. Moving their numbers once shows how."""
    places, result = _MOVES[step.primitive.name], step.outvars[0].aval.shape
    if any(isinstance(own, str) for place, own in enumerate(inputs) if place not in places):
        return _looked_up(graph, step, *inputs) if step.primitive.name == "gather" else None
    if (axis := _rows_axis(result)) is None:
        return None
    flat: list[Value] = []
    numbered, count = list(inputs), 0
    for place in places:
        shape = step.invars[place].aval.shape
        size, own_axis = math.prod(for_one_row(shape)), _rows_axis(shape)
        numbered[place] = np.arange(count, count := count + size, dtype=np.float32).reshape(
            for_one_row(shape)
        )
        if own_axis is None:
            once = graph.reshape(inputs[place], shape, (1, size))
            flat.append(graph.node("Expand", once, graph.shape((graph.rows, size))))
        elif shape[own_axis] == graph.rows:
            order = _to_the_front(own_axis, shape)
            ahead = graph.transpose(inputs[place], order)
            flat.append(graph.reshape(ahead, tuple(shape[n] for n in order), (graph.rows, size)))
        else:
            return None
    options = {
        name: for_one_row(own)
        if name.endswith(("sizes", "indices")) and isinstance(own, tuple)
        else own
        for name, own in step.params.items()
    }
    options |= {"update_jaxpr": None, "update_consts": ()} if "update_jaxpr" in options else {}
    sources = np.asarray(step.primitive.bind(*numbered, **options)).astype(np.int64)
    joined = graph.node("Concat", *flat, axis=1) if len(flat) > 1 else flat[0]
    found = graph.node("Gather", joined, sources.squeeze(axis), axis=1)
    return graph.transpose(found, np.argsort(_to_the_front(axis, result)).tolist())


def _looked_up(graph: Builder, step: Any, table: Value, indices: Value) -> Value | None:
    """Along one axis of a table, with indices that differ from row to row."""
    axes, (whole, shape) = step.params["dimension_numbers"], (own.aval.shape for own in step.invars)
    axis, result = axes.start_index_map[0], range(step.outvars[0].aval.ndim)
    is_one_axis = axes.start_index_map == axes.collapsed_slice_dims == (axis,)
    if not is_one_axis or step.params["slice_sizes"] != (*whole[:axis], 1, *whole[axis + 1 :]):
        return None
    found = graph.node("Gather", table, graph.reshape(indices, shape, shape[:-1]), axis=axis)
    # ONNX puts the indices' axes in the place of that one.
    own = axes.offset_dims
    places = [*own[:axis], *(n for n in result if n not in own), *own[axis:]]
    return graph.transpose(found, np.argsort(places).tolist())


def _unrolled(graph: Builder, step: Any, inputs: list[Value]) -> list[Value]:
    body, length = step.params["jaxpr"], step.params["length"]
    shapes = [own.aval.ndim for own in (*step.invars, *step.outvars)]
    # What is scanned over or stacked has one more axis outside the body than in it.
    inner = getattr(body, "jaxpr", body)
    is_stacked = [
        n > own.aval.ndim for n, own in zip(shapes, (*inner.invars, *inner.outvars), strict=True)
    ]
    n_whole, n_carried = (
        is_stacked[: len(inputs)].count(False),
        is_stacked[len(inputs) :].count(False),
    )
    fixed, carried = inputs[: n_whole - n_carried], inputs[n_whole - n_carried : n_whole]
    made: list[list[Value]] = [[]] * length
    for turn in range(length)[:: -1 if step.params["reverse"] else 1]:
        own = [
            graph.node("Gather", each, np.array(turn)) if isinstance(each, str) else each[turn, ...]
            for each in inputs[n_whole:]
        ]
        results = _run(graph, body, [*fixed, *carried, *own])
        carried = results[:n_carried]
        made[turn] = [graph.node("Unsqueeze", each, np.array([0])) for each in results[n_carried:]]
    return [*carried, *(graph.node("Concat", *each, axis=0) for each in zip(*made, strict=True))]


def _rows_axis(shape: tuple) -> int | None:
    return next((axis for axis, size in enumerate(shape) if jax.export.is_symbolic_dim(size)), None)


def _to_the_front(axis: int, shape: tuple) -> list[int]:
    return [axis, *(other for other in range(len(shape)) if other != axis)]
