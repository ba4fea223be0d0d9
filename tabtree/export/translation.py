"""From a JAX function of any number of rows to ONNX nodes, one primitive at a time.

What does not depend on the rows is computed here, and loops are unrolled. jax2onnx 0.13 would be
the library for this, but under jax 0.10 it fails on `vmap`, on `nn.Dense` and on `%`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import jax
import jax.extend.core
import numpy as np
from numpy.typing import DTypeLike

from tabtree.errors import InputError
from tabtree.export.builder import Builder, Shape, Value, for_one_row

Jaxpr: TypeAlias = Any  # open or closed, which newer versions of JAX no longer tell apart
Equation: TypeAlias = Any  # one step of a jaxpr

_SAME_NAME = (
    *("add", "sub", "mul", "div", "max", "min", "neg", "abs", "pow", "sign", "floor", "ceil"),
    *("exp", "log", "sqrt", "erf", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "and", "or", "xor", "not"),
)
_ELEMENTWISE = {name: name.capitalize() for name in _SAME_NAME} | {
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "eq": "Equal",
    "add_any": "Add",
    "logistic": "Sigmoid",
}
_REDUCTIONS = {f"reduce_{name}": f"Reduce{name.title()}" for name in ("sum", "prod", "max", "min")}
_IDENTITIES = ("stop_gradient", "copy", "name", "optimization_barrier", "sharding_constraint")
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2")
# Those that only move values, with the places of the operands that hold values and not indices.
_MOVES = {
    **dict.fromkeys(("slice", "dynamic_slice", "gather", "rev", "tile"), (0,)),
    **{"dynamic_update_slice": (0, 1), "scatter": (0, 2), "pad": (0, 1)},
}


def translate(
    graph: Builder, function: Callable[..., Any], inputs: Mapping[str, tuple[int, DTypeLike]]
) -> list[str]:
    """Adds the nodes that compute a JAX function.

    Args:
        graph: The graph to add to.
        function: Takes one array [rows, width] for each of `inputs`.
        inputs: The graph's values that are its arguments, each with its width and dtype.

    Returns:
        The value of each of the function's results.
    """
    shapes = [jax.ShapeDtypeStruct((graph.rows, width), dtype) for width, dtype in inputs.values()]
    try:
        program = jax.make_jaxpr(function)(*shapes)
    except (TypeError, ValueError) as error:
        raise InputError(
            "This network cannot be exported, since it needs the number of rows. In place of "
            f"len(x), write x.shape[0]. JAX says: {error!s:.200}"
        ) from error
    return _run(graph, program, list(inputs))  # type: ignore[return-value]


def _run(graph: Builder, program: Jaxpr, arguments: list[Value]) -> list[Value]:
    jaxpr: Jaxpr = getattr(program, "jaxpr", program)
    constants = [np.asarray(constant) for constant in getattr(program, "consts", ())]
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> Value:
        if isinstance(variable, jax.extend.core.Literal):
            return np.asarray(variable.val, getattr(variable.aval, "dtype", None))
        return values[variable]

    for step in _needed(jaxpr):
        values |= zip(step.outvars, _step(graph, step, list(map(read, step.invars))), strict=True)
    return list(map(read, jaxpr.outvars))


def _needed(jaxpr: Jaxpr) -> list[Equation]:
    needed, steps = set(map(id, jaxpr.outvars)), []
    for step in reversed(jaxpr.eqns):
        if needed.intersection(map(id, step.outvars)):
            needed.update(map(id, step.invars))
            steps.append(step)
    return steps[::-1]


def _step(graph: Builder, step: Equation, inputs: list[Value]) -> list[Value]:
    name, options = step.primitive.name, step.params
    results = [variable.aval for variable in step.outvars]
    if name in _CALLS:
        return _run(graph, options.get("jaxpr") or options["call_jaxpr"], inputs)
    if name in _IDENTITIES:
        return inputs
    if all(
        0 in for_one_row(result.shape) for result in results
    ):  # as where no column is a category
        return [np.zeros(for_one_row(result.shape), result.dtype) for result in results]
    has_rows = any(_rows_axis(result.shape) is not None for result in results)
    if not has_rows and all(isinstance(value, np.ndarray) for value in inputs):
        constants = step.primitive.bind(*inputs, **options)
        return list(map(np.asarray, constants if step.primitive.multiple_results else [constants]))
    if name == "scan":
        return _unrolled(graph, step, inputs)
    if name == "split":
        sizes, axis = np.array(options["sizes"], np.int64), options["axis"]
        return [*graph.node_with_outputs(len(sizes), "Split", inputs[0], sizes, axis=axis)]
    if len(results) == 1:
        for rule in (_arithmetic, _along_axes, _rearranged):
            if (value := rule(graph, step, inputs)) is not None:
                return [value]
    raise InputError(f"This network cannot be exported: there is no rule for JAX's {name!r}.")


def _arithmetic(graph: Builder, step: Equation, inputs: list[Value]) -> Value | None:
    """Translates a primitive that works on each element alone."""
    name, dtype, node = step.primitive.name, step.outvars[0].aval.dtype, graph.node
    first = inputs[0] if inputs else ""

    def constant(number: float) -> np.ndarray:
        return np.array(number, dtype)

    if name in _ELEMENTWISE:
        return node(_ELEMENTWISE[name], *inputs)
    match name:
        case "ne":
            return node("Not", node("Equal", *inputs))
        case "square":
            return node("Mul", first, first)
        case "integer_pow":
            return node("Pow", first, constant(step.params["y"]))
        case "rsqrt":
            return node("Div", constant(1), node("Sqrt", first))
        case "exp2":
            return node("Pow", constant(2), first)
        case "log1p":
            return node("Log", node("Add", first, constant(1)))
        case "expm1":
            return node("Sub", node("Exp", first), constant(1))
        case "erfc":
            return node("Sub", constant(1), node("Erf", first))
        case "rem":
            return node("Mod", *inputs, fmod=1)
        case "clamp":
            return node("Min", node("Max", inputs[0], inputs[1]), inputs[2])
        case "round" if step.params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
            return node("Round", first)
        case "is_finite":
            return node("Not", node("Or", node("IsInf", first), node("IsNaN", first)))
        case "select_n" if len(inputs) == 3 and dtype != np.bool_:
            return node("Where", first, inputs[2], inputs[1])
        case "select_n" if len(inputs) == 3:  # onnxruntime has no `Where` of booleans
            otherwise = node("And", node("Not", first), inputs[1])
            return node("Or", node("And", first, inputs[2]), otherwise)
        case "convert_element_type":
            return graph.cast(first, dtype)
    return None


def _along_axes(graph: Builder, step: Equation, inputs: list[Value]) -> Value | None:
    """Translates a reduction, a running sum or a product of matrices."""
    name, options, result = step.primitive.name, step.params, step.outvars[0].aval
    axes, node = np.array(options.get("axes", ()), np.int64), graph.node
    if name in _REDUCTIONS:
        return node(_REDUCTIONS[name], inputs[0], axes, keepdims=0)
    match name:
        case "reduce_and" | "reduce_or":
            operator = "ReduceMin" if name == "reduce_and" else "ReduceMax"
            as_numbers = graph.cast(inputs[0], np.int32)
            return graph.cast(node(operator, as_numbers, axes, keepdims=0), bool)
        case "argmax" | "argmin":
            operator = "ArgMax" if name == "argmax" else "ArgMin"
            return graph.cast(node(operator, inputs[0], axis=axes[0], keepdims=0), result.dtype)
        case "cumsum":
            axis = np.array(options["axis"])
            return node("CumSum", inputs[0], axis, reverse=int(options["reverse"]))
        case "dot_general":
            shapes = [variable.aval.shape for variable in step.invars]
            return _product(graph, inputs, shapes, options["dimension_numbers"], result.shape)
    return None


def _rearranged(graph: Builder, step: Equation, inputs: list[Value]) -> Value | None:
    """Translates a primitive that changes no value, but only where values are."""
    name, options, result = step.primitive.name, step.params, step.outvars[0].aval
    shapes = [variable.aval.shape for variable in step.invars]
    if name in _MOVES:
        return _moved(graph, step, inputs)
    match name:
        case "reshape" | "squeeze" if options.get("dimensions") is None or name == "squeeze":
            return graph.reshape(inputs[0], shapes[0], result.shape)
        case "transpose":
            return graph.transpose(inputs[0], options["permutation"])
        case "broadcast_in_dim":
            sizes = dict(zip(options["broadcast_dimensions"], shapes[0], strict=True))
            spaced = tuple(sizes.get(axis, 1) for axis in range(result.ndim))
            value = graph.reshape(inputs[0], shapes[0], spaced)
            if spaced == result.shape:
                return value
            return graph.node("Expand", value, graph.shape(result.shape))
        case "iota" if options["dimension"] != _rows_axis(result.shape):
            counting = np.indices(for_one_row(result.shape), result.dtype)[options["dimension"]]
            return graph.node("Expand", counting, graph.shape(result.shape))
        case "concatenate":
            pairs = zip(inputs, shapes, strict=True)
            not_empty = [value for value, shape in pairs if 0 not in for_one_row(shape)]
            return graph.node("Concat", *not_empty, axis=options["dimension"])
        case "stack":
            axis = options["axis"]
            layers = [graph.node("Unsqueeze", value, np.array([axis])) for value in inputs]
            return graph.node("Concat", *layers, axis=axis)
    return None


def _product(
    graph: Builder, inputs: list[Value], shapes: list[Shape], axes: Any, result: Shape
) -> Value:
    """Translates `dot_general` as [batch, left's free, summed] @ [batch, summed, right's free]."""
    matrices, sizes = [], []
    for side, (value, shape, summed, batch) in enumerate(zip(inputs, shapes, *axes, strict=True)):
        free = [axis for axis in range(len(shape)) if axis not in (*summed, *batch)]
        groups = (batch, summed, free) if side else (batch, free, summed)
        order = [axis for group in groups for axis in group]
        merged = tuple(math.prod(shape[axis] for axis in group) for group in groups)
        sizes.append(merged if batch else merged[1:])
        arranged = tuple(shape[axis] for axis in order)
        matrices.append(graph.reshape(graph.transpose(value, order), arranged, sizes[-1]))
    return graph.reshape(graph.node("MatMul", *matrices), (*sizes[0][:-1], sizes[1][-1]), result)


def _moved(graph: Builder, step: Equation, inputs: list[Value]) -> Value | None:
    """Translates a primitive of `_MOVES` as one `Gather`.

    Under fixed indices, every row's values move alike. So the primitive is run once, on the values'
    positions, which shows where each comes from.
    """
    places, result = _MOVES[step.primitive.name], step.outvars[0].aval.shape
    if any(isinstance(value, str) for place, value in enumerate(inputs) if place not in places):
        return _looked_up(graph, step, *inputs) if step.primitive.name == "gather" else None
    axis = _rows_axis(result)
    if axis is None:
        return None
    flat: list[Value] = []
    numbered, count = list(inputs), 0
    for place in places:
        shape = step.invars[place].aval.shape
        size, rows_axis = math.prod(for_one_row(shape)), _rows_axis(shape)
        positions = np.arange(count, count + size, dtype=np.float32)
        numbered[place], count = positions.reshape(for_one_row(shape)), count + size
        if rows_axis is None:
            once = graph.reshape(inputs[place], shape, (1, size))
            flat.append(graph.node("Expand", once, graph.shape((graph.rows, size))))
        elif shape[rows_axis] == graph.rows:
            order = _to_the_front(rows_axis, shape)
            ahead = graph.transpose(inputs[place], order)
            flat.append(graph.reshape(ahead, tuple(shape[n] for n in order), (graph.rows, size)))
        else:
            return None
    options = dict(step.params)
    for name, option in options.items():
        if name.endswith(("sizes", "indices")) and isinstance(option, tuple):
            options[name] = for_one_row(option)
    if "update_jaxpr" in options:
        options |= {"update_jaxpr": None, "update_consts": ()}
    sources = np.asarray(step.primitive.bind(*numbered, **options)).astype(np.int64)
    joined = graph.node("Concat", *flat, axis=1) if len(flat) > 1 else flat[0]
    gathered = graph.node("Gather", joined, sources.squeeze(axis), axis=1)
    return graph.transpose(gathered, np.argsort(_to_the_front(axis, result)).tolist())


def _looked_up(graph: Builder, step: Equation, table: Value, indices: Value) -> Value | None:
    """Translates a `gather` along one axis of a table, by indices that differ from row to row."""
    axes, result_axes = step.params["dimension_numbers"], range(step.outvars[0].aval.ndim)
    table_shape, shape = (variable.aval.shape for variable in step.invars)
    axis, paired = axes.start_index_map[0], axes.operand_batching_dims
    copied = [n for n in range(len(table_shape)) if n != axis and n not in paired]
    is_one_axis = axes.start_index_map == axes.collapsed_slice_dims == (axis,)
    if not is_one_axis or any(step.params["slice_sizes"][n] != table_shape[n] for n in copied):
        return None
    of_table = axes.offset_dims
    of_indices = [n for n in result_axes if n not in of_table]
    if paired:  # under `vmap`: ONNX wants the axes that the table and the indices share in front
        order = [*axes.start_indices_batching_dims]
        order += [n for n in range(len(shape) - 1) if n not in order]
        table = graph.transpose(table, [*paired, axis, *copied])
        indices = graph.cast(graph.transpose(indices, [*order, len(order)]), np.int64)
        gathered = graph.node("GatherND", table, indices, batch_dims=len(paired))
        places = [*(of_indices[n] for n in order), *of_table]
    else:  # ONNX puts the indices' axes in the place of the one that they index
        gathered = graph.node("Gather", table, graph.reshape(indices, shape, shape[:-1]), axis=axis)
        places = [*of_table[:axis], *of_indices, *of_table[axis:]]
    return graph.transpose(gathered, np.argsort(places).tolist())


def _unrolled(graph: Builder, step: Equation, inputs: list[Value]) -> list[Value]:
    """Translates a `scan` by repeating its body."""
    body, length = step.params["jaxpr"], step.params["length"]
    inner = getattr(body, "jaxpr", body)

    def count_unstacked(outside: list[Any], inside: list[Any]) -> int:
        """What is scanned over or stacked has one more axis outside the body than in it."""
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outside, inside, strict=True))

    n_unscanned = count_unstacked(step.invars, inner.invars)
    n_carried = count_unstacked(step.outvars, inner.outvars)
    n_fixed = n_unscanned - n_carried
    fixed, carried, scanned = inputs[:n_fixed], inputs[n_fixed:n_unscanned], inputs[n_unscanned:]
    outputs: list[list[Value]] = [[]] * length
    for index in reversed(range(length)) if step.params["reverse"] else range(length):
        slices = [
            graph.node("Gather", xs, np.array(index)) if isinstance(xs, str) else xs[index, ...]
            for xs in scanned
        ]
        results = _run(graph, body, [*fixed, *carried, *slices])
        carried = results[:n_carried]
        outputs[index] = [graph.node("Unsqueeze", y, np.array([0])) for y in results[n_carried:]]
    return [*carried, *(graph.node("Concat", *ys, axis=0) for ys in zip(*outputs, strict=True))]


def _rows_axis(shape: Shape) -> int | None:
    return next((axis for axis, size in enumerate(shape) if jax.export.is_symbolic_dim(size)), None)


def _to_the_front(axis: int, shape: Shape) -> list[int]:
    return [axis, *(other for other in range(len(shape)) if other != axis)]
