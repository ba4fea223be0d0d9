"""The whole graph: an input for each column, then preprocessing, the network and the answer."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.core.contract import find_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.columns.column import Column
from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError, listing
from tabtree.export.builder import Builder
from tabtree.export.preprocessing import scaled_and_gaps
from tabtree.export.translation import translate
from tabtree.layers.twins import plain_networks
from tabtree.training.config import TrainConfig


def to_onnx(model: TrainedModel) -> Any:
    encoder = _table_encoder(model)
    graph, layout = Builder(), encoder.layout
    # By the user's order. A column that the model left out needs no input.
    used = {column.name: column for column in encoder.numeric + encoder.categorical}
    for column in (used[name] for name in model.input_names if name in used):
        graph.add_input(column.name, object if _is_text(column) else np.float64)

    arrays: dict[str, tuple[str, int, Any]] = {}  # the encoder's, each with its width and dtype
    if encoder.numeric:
        numbers = graph.side_by_side([column.name for column in encoder.numeric])
        with jax.enable_x64():
            shape = len(encoder.numeric), np.float64
            scaled, gaps = translate(graph, partial(scaled_and_gaps, encoder), {numbers: shape})
        arrays["numeric"] = graph.cast(scaled, np.float32), layout.n_numeric, np.float32
        if layout.gap_columns:
            flagged = graph.node("Gather", gaps, np.array(layout.gap_columns), axis=1)
            arrays["gaps"] = flagged, len(layout.gap_columns), bool
    if encoder.categorical:
        codes = graph.side_by_side([_codes(graph, column) for column in encoder.categorical])
        arrays["categorical"] = graph.cast(codes, np.int32), len(encoder.categorical), np.int32
    with plain_networks():
        shapes = {value: (width, dtype) for value, width, dtype in arrays.values()}
        (outputs,) = translate(graph, partial(_outputs, model, list(arrays)), shapes)
    _add_answers(graph, model, outputs)
    return graph.finished()


def _table_encoder(model: TrainedModel) -> TableEncoder:
    if not isinstance(model.config, TrainConfig) or model.config.takes_graphs:
        raise InputError(
            f"A {model.name!r} model cannot be exported. DOFEN, the LCN family, SBN, dNDF and "
            "other networks of tables can."
        )
    if not isinstance(model.encoder, TableEncoder):
        kind = model.encoder.kind.replace("sparse", "sparse rows")
        kind = "molecules" if "smiles" in model.notes.get("source", {}) else kind
        raise InputError(
            f"This model cannot be exported: it was fitted on {kind}, and only a table's "
            "preprocessing can be put in the graph."
        )
    return model.encoder


def _codes(graph: Builder, column: Column) -> str:
    """0 for a gap, and for a category that training did not see."""
    keys = np.array(column.categories, np.float64 if column.numeric_categories else object)
    if not len(keys):
        keys = np.zeros(1) if column.numeric_categories else np.array([""], object)
    codes = np.arange(1, len(keys) + 1) * bool(column.categories)
    tables = {"keys_tensor": keys, "values_tensor": codes, "default_tensor": np.zeros(1, np.int64)}
    return graph.node("LabelEncoder", column.name, domain="ai.onnx.ml", **tables)


def _outputs(model: TrainedModel, names: list[str], *given: jax.Array) -> jax.Array:
    """`model.predict_encoded`, traced."""
    n_rows, arrays = given[0].shape[0], dict(zip(names, given, strict=True))
    empty = {"numeric": jnp.zeros((n_rows, 0)), "categorical": jnp.zeros((n_rows, 0), jnp.int32)}
    outputs, task = _mean_of_bag(model, empty | arrays), model.fitted.task
    if model.calibration.sharpness is None:
        return outputs
    logits = jnp.log(jnp.maximum(outputs, 1e-37))
    logits -= jnp.log(jnp.maximum(1 - outputs, 2**-25)) if task.has_labels else 0
    return task.outputs(model.calibration.of_logits(logits))


def _mean_of_bag(model: TrainedModel, arrays: dict[str, jax.Array]) -> jax.Array:
    """Models of one shape run as one, since for one row a node costs more than its arithmetic."""
    predict, members = find_model(model.name).predict, [bag.fitted for bag in model.bags]
    leaves, structure = zip(*(jax.tree.flatten(own.variables) for own in members), strict=True)
    if len(members) == 1 or len({tuple(map(np.shape, own)) for own in leaves}) > 1:
        return jnp.asarray(sum(predict(own, arrays) for own in members)) / len(members)
    stacked = map(np.stack, zip(*leaves, strict=True))
    differing = {place: own for place, own in enumerate(stacked) if (own != own[0]).any()}

    def of_member(own: dict[int, Any]) -> Any:
        variables = structure[0].unflatten(own.get(*pair) for pair in enumerate(leaves[0]))
        return predict(dataclasses.replace(members[0], variables=variables), arrays)

    return jax.vmap(of_member, axis_size=len(members))(differing).mean(axis=0)


def _add_answers(graph: Builder, model: TrainedModel, outputs: str) -> None:
    targets, task = model.target_encoder, model.fitted.task
    if not task.gives_probabilities:
        spread, centre = (np.array(own, np.float64) for own in (targets.spread, targets.centre))
        values = graph.node(
            "Add", graph.node("Mul", graph.cast(outputs, np.float64), spread), centre
        )
        if not len(targets.labels):
            values = graph.node("Squeeze", values, np.array([1]))
        graph.add_output("prediction", values, np.float64, *[task.n_outputs][: len(targets.labels)])
        return
    if task.has_labels:
        chosen = graph.cast(graph.node("Greater", outputs, np.array(0.5, np.float32)), np.int64)
        graph.add_output("prediction", chosen, np.int64, task.n_outputs)
    else:
        labels = np.array(targets.labels.tolist())
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        best = graph.node("ArgMax", outputs, axis=1, keepdims=0)
        graph.add_output("prediction", graph.node("Gather", labels, best), labels.dtype)
    graph.add_output("probabilities", outputs, np.float32, task.n_outputs)


def describe(model: TrainedModel, exported: Any) -> list[list[str]]:
    """A line for each input and output."""
    kinds = {column.name: column for column in _table_encoder(model).columns}
    lines = []
    for name in (own.name for own in exported.graph.input):
        form = "float64, seconds since 1970" if kinds[name].kind == "date" else "float64"
        lines.append(["input", name, "string" if _is_text(kinds[name]) else form])
    first, *others = (own.name for own in exported.graph.output)
    labels = f"of {listing(model.classes_.tolist())}"
    return [*lines, ["output", first, ""], *(["output", name, labels] for name in others)]


def _is_text(column: Column) -> bool:
    return column.kind == "category" and not column.numeric_categories
