"""Building an ONNX graph, node by node."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import numpy as np
from numpy.typing import DTypeLike

import tabtree
from tabtree.errors import InputError, import_optional

Value = str | np.ndarray  # the name of something that the graph computes, or a constant
Shape = tuple[Any, ...]  # each size is a number, or a symbolic multiple of the number of rows
OnnxModel: TypeAlias = Any  # an `onnx.ModelProto`; onnx is optional

_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 4}, 10
_ROWS = "rows"


def for_one_row(shape: Shape) -> tuple[int, ...]:
    """Returns the shape as it is when there is a single row."""
    sizes = [re.fullmatch(rf"(?:(\d+)\*)?{_ROWS}|(\d+)", str(size)) for size in shape]
    if not all(sizes):
        raise InputError(f"This network cannot be exported: it mixes rows, in the shape {shape}.")
    return tuple(int(match[1] or match[2] or 1) for match in sizes if match)


class Builder:
    """Collects the nodes of a graph, each of whose inputs and outputs has a first axis of rows.

    Attributes:
        rows: The number of rows, as a symbolic size of JAX's.
    """

    def __init__(self) -> None:
        self._onnx = import_optional("onnx", "onnx", "Exporting")
        (self.rows,) = jax.export.symbolic_shape(_ROWS)
        self._shapes: dict[Shape, str] = {}
        self._constants: dict[bytes, str] = {}
        self._graph = self._onnx.GraphProto(name="tabtree")

    def add_input(self, name: str, dtype: DTypeLike) -> None:
        """Adds an input [rows]."""
        self._graph.input.append(self._described(name, dtype))

    def add_output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        """Makes a value an output [rows, *shape]. If a column has the name, it gains a "_"."""
        while any(name == column.name for column in self._graph.input):
            name += "_"
        self._graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(self._described(name, dtype, *shape))

    def node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Adds a node with one output, and returns that output's name."""
        return self.node_with_outputs(1, operator, *inputs, **attributes)[0]

    def node_with_outputs(
        self, n_outputs: int, operator: str, *inputs: Value, **attributes: Any
    ) -> list[str]:
        """Adds a node, and returns the names of its outputs."""
        as_tensor = self._onnx.numpy_helper.from_array
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        attributes = {
            name: as_tensor(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        outputs = [f"tabtree/{len(self._graph.node)}/{place}" for place in range(n_outputs)]
        self._graph.node.append(self._onnx.helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def cast(self, value: Value, dtype: DTypeLike) -> str:
        """Converts a value to another type."""
        return self.node("Cast", value, to=self._type(dtype))

    def side_by_side(self, values: Sequence[str]) -> str:
        """Joins values [rows] as the columns of [rows, values]."""
        joined = self.node("Concat", *values, axis=0)
        return self.node("Transpose", self.node("Reshape", joined, np.array([len(values), -1])))

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        """Puts a value's axes in this order. A constant is transposed at once."""
        if isinstance(value, np.ndarray):
            return value.transpose(order)
        return value if list(order) == sorted(order) else self.node("Transpose", value, perm=order)

    def reshape(self, value: Value, shape: Shape, wanted: Shape) -> Value:
        """Gives a value of `shape` the shape `wanted`. A constant is reshaped at once."""
        if shape == wanted:
            return value
        sizes = [-1 if jax.export.is_symbolic_dim(size) else size for size in wanted]
        if isinstance(value, np.ndarray):
            return value.reshape(sizes)
        return self.node("Reshape", value, np.array(sizes, np.int64))

    def shape(self, shape: Shape) -> Value:
        """Returns a shape as a value, for which the graph counts the rows of its first input."""
        sizes = np.array(for_one_row(shape), np.int64)
        has_rows = np.array([jax.export.is_symbolic_dim(size) for size in shape])
        if not has_rows.any():
            return sizes
        if shape not in self._shapes:
            by_rows = self.node("Mul", self.node("Shape", self._graph.input[0].name), sizes)
            self._shapes[shape] = self.node("Where", has_rows, by_rows, sizes)
        return self._shapes[shape]

    def finished(self) -> OnnxModel:
        """Returns the checked model, without the nodes that no output needs."""
        helper, graph = self._onnx.helper, self._graph
        needed, kept = {output.name for output in graph.output}, []
        for node in reversed(graph.node):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [constant for constant in graph.initializer if constant.name in needed]
        model = helper.make_model(
            helper.make_graph(kept[::-1], "tabtree", graph.input, graph.output, constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="tabtree",
            producer_version=tabtree.__version__,
        )
        try:
            self._onnx.checker.check_model(model, full_check=True)
        except self._onnx.shape_inference.InferenceError as error:
            raise InputError(
                f"This network cannot be exported. ONNX says: {error!s:.300}"
            ) from None
        return model

    def _constant(self, value: np.ndarray) -> str:
        """Returns a constant's name. One that several nodes read is stored once."""
        tensor = self._onnx.numpy_helper.from_array(np.asarray(value))
        digest = hashlib.sha256(tensor.SerializeToString()).digest()
        if digest not in self._constants:
            tensor.name = self._constants[digest] = f"tabtree/constant/{len(self._constants)}"
            self._graph.initializer.append(tensor)
        return self._constants[digest]

    def _type(self, dtype: DTypeLike) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _described(self, name: str, dtype: DTypeLike, *shape: int) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), [_ROWS, *shape])
