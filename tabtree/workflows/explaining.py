"""The page of `tabtree explain`: first for a stakeholder, and last in the model's own terms."""

import dataclasses
from collections.abc import Sequence
from importlib import resources

import jinja2
import numpy as np
import pandas as pd
import scipy.sparse

from tabtree._utils.escaping import plain_number
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.molecule_rows import FingerprintEncoder, table_encoder_of
from tabtree.data.encoding.sparse_rows import as_sparse_matrix
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files.source import Source
from tabtree.data.graphs.sets import Vertices
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError
from tabtree.explain import shapley
from tabtree.explain.molecules import bit_namer
from tabtree.explain.page import figures
from tabtree.explain.partial_dependence import (
    Trend,
    format_value,
    named_outputs,
    trend_of_column,
    trend_of_presence,
)
from tabtree.models import explanation
from tabtree.models.explanation import MAX_SAMPLED_ROWS, Section, sample_rows
from tabtree.workflows.predicting import parts_of

_MAX_COLUMNS, _MAX_PANELS, _MAX_BARS = 10, 6, 8
_MAX_SAMPLE_ROWS, _MAX_SAMPLE_VALUES = 10_000, 2**24  # of a file that is read in several chunks


def explanation_page(model: TrainedModel, source: Source, rows: Sequence[int] | None) -> str:
    """Explains a model on a file.

    Args:
        model: The model to explain.
        source: The file, from all of which a sample is drawn.
        rows: The rows to explain one by one, counted from 0. By default they are the first three.

    Returns:
        The page's HTML.
    """
    sample, chosen = _read_sample(model, source, rows)
    importance = explanation.overall_importance(model, sample)
    top = importance.nlargest(_MAX_COLUMNS)
    trends, column_trends = _trends(model, sample, list(top.index))
    directions = {trend.column: trend.in_words() for trend in trends}
    sections = explanation.structure(model, sample)
    if isinstance(sample, Molecules) and not model.config.takes_graphs:
        rename = bit_namer(model.encoder, sample_rows(sample.smiles, MAX_SAMPLED_ROWS))
        top = top.rename(rename)
        directions = {rename(name): words for name, words in directions.items()}
        sections = [section._replace(text=rename(section.text)) for section in sections]

    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["as_address"] = figures.as_address
    template = resources.files("tabtree.explain.page").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        title=f"{model.name} on {source.path.name}",
        importance=top,
        n_other_columns=len(importance) - len(top),
        directions=directions,
        trends=figures.draw_trends(column_trends[:_MAX_PANELS]) if column_trends else None,
        rows=[_row_section(model, number, chosen[number]) for number in sorted(chosen)],
        sections=sections,
    )
    return page.lstrip()


def _read_sample(
    model: TrainedModel, source: Source, rows: Sequence[int] | None
) -> tuple[Inputs, dict[int, Inputs]]:
    """Returns a uniform sample of the file's rows, and each chosen row by its number.

    Every row gets a random key, and those with the least keys so far are kept.
    """
    wanted = set(range(3) if rows is None else rows)
    max_rows = np.clip(_MAX_SAMPLE_VALUES // model.encoder.layout.n_columns, 100, _MAX_SAMPLE_ROWS)
    generator, keys = np.random.default_rng(0), np.zeros(0)
    sample, chosen, n_seen = None, {}, 0
    for part in parts_of(model, source):
        n_rows = count_rows(part.inputs)
        readable = np.ones(n_rows, bool) if part.readable is None else part.readable
        numbers = n_seen + np.flatnonzero(readable)
        n_seen += len(readable)
        for place in np.flatnonzero(np.isin(numbers, list(wanted))):
            chosen[int(numbers[place])] = take_rows(part.inputs, slice(place, place + 1))
        keys = np.r_[keys, generator.random(n_rows)]
        if sample is None:
            sample = part.inputs if n_rows else None
        elif n_rows:
            kept = np.sort(np.argsort(keys)[:max_rows])
            sample, keys = take_rows(_joined(sample, part.inputs), kept), keys[kept]
    if sample is None or (rows is not None and wanted - chosen.keys()):
        row = min(wanted - chosen.keys())
        raise InputError(f"Row {row} is unreadable or absent. The rows are 0 to {n_seen - 1}.")
    return sample, chosen


def _joined(first: Inputs, second: Inputs) -> Inputs:
    """Returns the rows of two chunks of a file as one."""
    if isinstance(first, Molecules):
        fields = ("smiles", "table", "bits", "readable")
        joined = {name: _joined(getattr(first, name), getattr(second, name)) for name in fields}
        return dataclasses.replace(first, **joined)
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second])
    if scipy.sparse.issparse(first):
        return scipy.sparse.vstack([first, second], format="csr")
    return np.concatenate([first, second])


def _trends(
    model: TrainedModel, sample: Inputs, names: list[str]
) -> tuple[list[Trend], list[Trend]]:
    """Returns the trends of these columns or bits; and again those of a table's columns alone."""
    if model.config.takes_graphs:
        return [], []
    table = table_encoder_of(model.encoder)
    in_table = [name for name in names if table is not None and name in table.input_names]
    of_columns = [trend_of_column(model, sample, name) for name in in_table]
    rows = model.as_rows(sample)
    if isinstance(model.encoder, FingerprintEncoder):
        rows = as_sparse_matrix(model.encoder.encode(rows), model.encoder.layout)
    if not scipy.sparse.issparse(rows):
        return of_columns, of_columns
    of_presence = [
        trend_of_presence(
            model, scipy.sparse.csr_array(rows), model.feature_names.index(name), name
        )
        for name in names
        if name not in in_table
    ]
    return of_columns + [trend for trend in of_presence if trend is not None], of_columns


def _row_section(model: TrainedModel, number: int, one_row: Inputs) -> Section:
    explained = explanation.explain_one(model, one_row)
    task, outputs = model.fitted.task, named_outputs(model, one_row).iloc[0]
    if not task.gives_probabilities:
        verdict = ", ".join(plain_number(value, 6) for value in outputs)
    elif task.has_labels:
        verdict = ", ".join(model.classes_[explained.prediction == 1]) or "no label"
    else:
        probability = model.predict_proba(one_row).max()
        verdict = f"{explained.prediction}, with probability {probability:.3f}"
    noun, note = "Row", ""
    if isinstance(one_row, Molecules):
        noun, note = "Molecule", one_row.smiles[0]
    elif model.config.takes_graphs:
        noun = "Vertex" if isinstance(one_row, Vertices) else "Graph"
    title = f"{noun} {number}: {verdict}"
    if not isinstance(model.encoder, TableEncoder):
        return Section(title, note, explained.text, explained.draw())

    # Of several outputs: the likeliest class or label, or the first regression target.
    place = int(outputs.argmax()) if task.gives_probabilities else 0
    attributions = shapley.attributions(model, one_row)
    labels = [
        f"{name} = {format_value(value)}"
        for name, value in zip(attributions.feature_names, attributions.data[0], strict=True)
    ]
    parts = pd.Series(attributions.values.reshape(len(labels), -1)[:, place], labels)
    parts = parts.iloc[np.argsort(-parts.abs().to_numpy(), kind="stable")]
    shown, rest = parts.iloc[:_MAX_BARS], parts.iloc[_MAX_BARS:]
    if len(rest) > 1:
        parts = pd.concat([shown, pd.Series({f"{len(rest)} others": rest.sum()})])
    base_value = attributions.base_values.ravel()[place]
    note = (
        f"The {outputs.index[place]} is {plain_number(base_value, 3)} for a typical row. This "
        f"row's values move it to {plain_number(outputs.iloc[place], 3)}:"
    )
    return Section(title, note, explained.text, figures.draw_parts(parts, outputs.index[place]))
