"""Building an ONNX graph, node by node."""

import re
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import jax
import numpy as np

from tabtree.errors import InputError, import_optional

Value = str | np.ndarray  # the name of what the graph computes, or a constant
_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 4}, 10
_ROWS = "rows"


def for_one_row(shape: tuple) -> tuple[int, ...]:
    """A size is a number, or a multiple of the number of rows."""
    sizes = [re.fullmatch(rf"(?:(\d+)\*)?{_ROWS}|(\d+)", str(size)) for size in shape]
    if not all(sizes):
        raise InputError(f"This network cannot be exported: it mixes rows, in the shape {shape}.")
    return tuple(int(own[1] or own[2] or 1) for own in sizes if own)


class Builder:
    """Every input and output has a first axis of rows."""

    def __init__(self) -> None:
        self._onnx = import_optional("onnx", "onnx", "Exporting")
        (self.rows,) = jax.export.symbolic_shape(_ROWS)
        self._shapes: dict[tuple, str] = {}
        self._graph = self._onnx.GraphProto(name="tabtree")

    def add_input(self, name: str, dtype: Any) -> None:
        self._graph.input.append(self._described(name, dtype))

    def add_output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        while any(name == own.name for own in self._graph.input):  # a column may have that name
            name += "_"
        self._graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(self._described(name, dtype, *shape))

    def node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        as_tensor, names = self._onnx.numpy_helper.from_array, []
        for own in inputs:
            if isinstance(own, np.ndarray):
                self._graph.initializer.append(as_tensor(own, own := self._new_name()))
            names.append(own)
        attributes = {
            k: as_tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()
        }
        made = self._onnx.helper.make_node(operator, names, [self._new_name()], **attributes)
        self._graph.node.append(made)
        return made.output[0]

    def cast(self, value: Value, dtype: Any) -> str:
        return self.node("Cast", value, to=self._type(dtype))

    def side_by_side(self, values: Sequence[str]) -> str:
        """Each [rows] → [rows, values]."""
        joined = self.node("Concat", *values, axis=0)
        return self.node("Transpose", self.node("Reshape", joined, np.array([len(values), -1])))

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        if isinstance(value, np.ndarray):
            return value.transpose(order)
        return value if list(order) == sorted(order) else self.node("Transpose", value, perm=order)

    def reshape(self, value: Value, shape: tuple, wanted: tuple) -> Value:
        if shape == wanted:
            return value
        sizes = [-1 if jax.export.is_symbolic_dim(size) else size for size in wanted]
        if isinstance(value, np.ndarray):
            return value.reshape(sizes)
        return self.node("Reshape", value, np.array(sizes, np.int64))

    def shape(self, shape: tuple) -> Value:
        """As the graph will find it, from its first input."""
        sizes = np.array(for_one_row(shape), np.int64)
        if not (has_rows := np.array(list(map(jax.export.is_symbolic_dim, shape)))).any():
            return sizes
        if shape not in self._shapes:
            by_rows = self.node("Mul", self.node("Shape", self._graph.input[0].name), sizes)
            self._shapes[shape] = self.node("Where", has_rows, by_rows, sizes)
        return self._shapes[shape]

    def finished(self) -> Any:
        """Without the nodes that no output needs."""
        needed, kept = {own.name for own in self._graph.output}, []
        for node in reversed(self._graph.node):
            if node.output[0] in needed:
                needed.update(node.input)
                kept.append(node)
        helper, whole = self._onnx.helper, self._graph
        constants = [own for own in whole.initializer if own.name in needed]
        model = helper.make_model(
            helper.make_graph(kept[::-1], "tabtree", whole.input, whole.output, constants),
            opset_imports=[helper.make_opsetid(*own) for own in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="tabtree",
            producer_version=metadata.version("tabtree"),
        )
        self._onnx.checker.check_model(model)
        return model

    def _new_name(self) -> str:
        return f"tabtree/{len(self._graph.node)}/{len(self._graph.initializer)}"

    def _type(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _described(self, name: str, dtype: Any, *shape: int) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), [_ROWS, *shape])
