"""The whole graph: an input for each column, then preprocessing, the network and the answer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.core import bags
from tabtree.core.contract import Fitted, Model, find_model
from tabtree.core.forward import Forward, groups_of, shared_and_stacked
from tabtree.core.trained_model import TrainedModel
from tabtree.data.columns.column import Column
from tabtree.data.encoding.layout import Arrays
from tabtree.data.encoding.molecule_rows import smiles_column_of
from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError, listing
from tabtree.export.builder import Builder, OnnxModel
from tabtree.export.categories import category_codes, takes_text
from tabtree.export.preprocessing import scaled_and_missing
from tabtree.export.translation import translate
from tabtree.layers.twins import plain_networks
from tabtree.training.config import TrainConfig
from tabtree.training.problem import Variables


def to_onnx(model: TrainedModel) -> OnnxModel:
    """Translates a network that was fitted on a table, with its preprocessing and calibration.

    Returns:
        An `onnx.ModelProto` with an input [rows] for each column that the model uses. Its outputs
        are "prediction" and, for a classifier, "probabilities".
    """
    encoder = _table_encoder(model)
    graph, layout = Builder(), encoder.layout
    # By the user's order. A column that the model left out needs no input.
    used = {column.name: column for column in encoder.numeric + encoder.categorical}
    for column in (used[name] for name in model.input_names if name in used):
        graph.add_input(column.name, object if takes_text(column) else np.float64)

    arrays: dict[str, tuple[str, int, Any]] = {}  # the encoder's, each with its width and dtype
    if encoder.numeric:
        numbers = graph.side_by_side([column.name for column in encoder.numeric])
        with jax.enable_x64():
            arguments = {numbers: (len(encoder.numeric), np.float64)}
            scaled, is_missing = translate(graph, partial(scaled_and_missing, encoder), arguments)
        arrays["numeric"] = graph.cast(scaled, np.float32), layout.n_numeric, np.float32
        if layout.gap_columns:
            flagged = graph.node("Gather", is_missing, np.array(layout.gap_columns), axis=1)
            arrays["gaps"] = flagged, len(layout.gap_columns), bool
    if encoder.categorical:
        codes = category_codes(graph, encoder.categorical)
        arrays["categorical"] = codes, len(encoder.categorical), np.int32
    with plain_networks():
        shapes = {value: (width, dtype) for value, width, dtype in arrays.values()}
        (outputs,) = translate(graph, partial(_outputs, model, list(arrays)), shapes)
    _add_answers(graph, model, outputs)
    return graph.finished()


def _table_encoder(model: TrainedModel) -> TableEncoder:
    _require_jax(model.name, bags.members_of(model.fitted)[0])
    if not isinstance(model.encoder, TableEncoder):
        kind = model.encoder.kind.replace("sparse", "sparse rows")
        kind = "molecules" if smiles_column_of(model.encoder, model.notes) else kind
        raise InputError(
            f"This model cannot be exported: it was fitted on {kind}, and only a table's "
            "preprocessing can be put in the graph."
        )
    return model.encoder


def _require_jax(name: str, fitted: Fitted[Any]) -> None:
    """Refuses a model, or a blend's member, that does not predict a table in JAX."""
    module, config = find_model(name), fitted.config
    if weighted_members := getattr(module, "weighted_members", None):
        for member in weighted_members([fitted]):
            _require_jax(member.name, member.folds[0])
    elif config.takes_graphs or not (
        isinstance(config, TrainConfig) or hasattr(module, "as_forward")
    ):
        raise InputError(
            f"A {name!r} model cannot be exported. The blend's default members, DOFEN, the LCN "
            "family, SBN, dNDF and other networks of tables can."
        )


def _outputs(model: TrainedModel, names: list[str], *encoded: jax.Array) -> jax.Array:
    """Does what `model.predict_encoded` does, in a form that JAX can trace."""
    n_rows, arrays = encoded[0].shape[0], dict(zip(names, encoded, strict=True))
    empty = {"numeric": jnp.zeros((n_rows, 0)), "categorical": jnp.zeros((n_rows, 0), jnp.int32)}
    members, task = bags.members_of(model.fitted), model.fitted.task
    outputs = _mean_of_bag(find_model(model.name), members, empty | arrays)
    if model.calibration.sharpness is None:
        return model.calibration.of_logits(outputs)  # which only shifts a quantile
    logits = jnp.log(jnp.maximum(outputs, 1e-37))
    if task.has_labels:
        logits -= jnp.log(jnp.maximum(1 - outputs, 2**-25))
    return task.outputs(model.calibration.of_logits(logits))


def _mean_of_bag(
    module: Model, members: Sequence[Fitted[Any]], arrays: dict[str, jax.Array]
) -> jax.Array:
    """Models of one shape run as one, since for one row a node costs more than its arithmetic."""
    if weighted_members := getattr(module, "weighted_members", None):  # a blend
        terms = weighted_members(members)
        return jnp.asarray(sum(t.weight * _mean_of_bag(t.model, t.folds, arrays) for t in terms))
    forwards = [_as_forward(module, member) for member in members]
    return jnp.asarray(sum(_total(group, arrays) for group in groups_of(forwards))) / len(members)


def _as_forward(module: Model, fitted: Fitted[Any]) -> Forward:
    if hasattr(module, "as_forward"):
        return module.as_forward(fitted)
    return Forward(
        _predict, (module.predict, fitted.config, fitted.task, fitted.layout), fitted.variables
    )


def _predict(static: tuple[Any, ...], variables: Variables, arrays: Arrays) -> jax.Array:
    predict, config, task, layout = static
    return predict(Fitted(config, task, layout, variables), arrays)


def _total(group: Sequence[Forward], arrays: PyTree) -> jax.Array:
    """Returns the summed outputs of models that differ only in their arrays' values."""
    first, (shared, stacked) = group[0], shared_and_stacked(group)

    def of_member(member_leaves: dict[int, Any]) -> Any:
        leaves = [leaf for _, leaf in sorted((shared | member_leaves).items())]
        variables = jax.tree.unflatten(jax.tree.structure(first.variables), leaves)
        return first._replace(variables=variables).over_rows(arrays)

    if not stacked:
        return len(group) * of_member({})
    return jax.vmap(of_member)(stacked).sum(axis=0)


def _add_answers(graph: Builder, model: TrainedModel, outputs: str) -> None:
    targets, task = model.target_encoder, model.fitted.task
    if not task.gives_probabilities:
        values = graph.node("Mul", graph.cast(outputs, np.float64), np.array(targets.spread, float))
        values = graph.node("Add", values, np.array(targets.centre, float))
        if len(targets.labels):
            graph.add_output("prediction", values, np.float64, task.n_outputs)
        else:
            graph.add_output("prediction", graph.node("Squeeze", values, np.array([1])), np.float64)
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


def describe(model: TrainedModel, exported: OnnxModel) -> list[list[str]]:
    """Returns a table with a line for each input and output: which it is, its name, its form."""
    columns = {column.name: column for column in _table_encoder(model).columns}
    lines = [["input", value.name, _form(columns[value.name])] for value in exported.graph.input]
    first, *others = (value.name for value in exported.graph.output)
    labels = f"of {listing(model.classes_.tolist())}"
    return [*lines, ["output", first, ""], *(["output", name, labels] for name in others)]


def _form(column: Column) -> str:
    if takes_text(column):
        return f"string, such as {column.categories[0]!r:.40}" if column.categories else "string"
    if column.kind == "date":
        return "float64, seconds since 1970"
    if column.unit == "%":
        return "float64, with 0.12 for 12%"
    return f"float64, in {column.unit}" if column.unit else "float64"
