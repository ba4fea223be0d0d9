"""What the page says: first for a stakeholder, and last in the model's own terms."""

from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import scipy.sparse

from tabtree._utils.escaping import plain_number
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files.for_predicting import Part
from tabtree.data.files.source import Source
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.explain import shapley
from tabtree.explain.molecules import bit_names, with_bit_names
from tabtree.explain.page import figures
from tabtree.explain.partial_dependence import (
    named_outputs,
    shown,
    trend_of_column,
    trend_of_presence,
)
from tabtree.models import explanation
from tabtree.models.explanation import Section, sample_rows
from tabtree.workflows.predicting import parts_of

_N_COLUMNS, _N_PANELS, _N_PARTS = 10, 6, 8
_N_SAMPLED = 100  # rows behind a trend


def explanation_page(model: TrainedModel, source: Source, rows: Sequence[int] | None) -> str:
    """`rows` count from 0, and are by default the first three."""
    sample, chosen = _gather(model, source, rows)
    importance = explanation.overall_importance(model, sample.inputs)
    top, trends = importance.nlargest(_N_COLUMNS), []
    if isinstance(model.encoder, TableEncoder):
        whole = model.encoder.read(sample.inputs)
        some = sample_rows(whole, _N_SAMPLED)
        trends = [trend_of_column(model, whole, some, name) for name in top.index]
    elif scipy.sparse.issparse(sample.inputs):
        places = zip(importance.index.get_indexer(top.index), top.index, strict=True)
        trends = list(
            filter(None, (trend_of_presence(model, sample.inputs, *own) for own in places))
        )
    directions = {trend.column: trend.in_words() for trend in trends}
    sections = explanation.structure(model, sample.inputs)
    if sample.smiles and not model.config.takes_graphs:
        names = bit_names(sample_rows(np.array(sample.smiles, object), 1024))
        top = top.rename(lambda name: with_bit_names(name, names))
        directions = {with_bit_names(name, names): words for name, words in directions.items()}
        sections = [own._replace(text=with_bit_names(own.text, names)) for own in sections]

    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["as_address"] = figures.as_address
    template = resources.files("tabtree.explain.page").joinpath("page.html").read_text("utf-8")
    return (
        environment.from_string(template)
        .render(
            title=f"{model.name} on {source.path.name}",
            importance=top,
            n_other_columns=len(importance) - len(top),
            directions=directions,
            trends=isinstance(model.encoder, TableEncoder)
            and figures.draw_trends(trends[:_N_PANELS]),
            rows=[_row_section(model, number, *own) for number, own in sorted(chosen.items())],
            sections=sections,
        )
        .lstrip()
    )


def _gather(model: TrainedModel, source: Source, rows: Sequence[int] | None) -> tuple[Part, dict]:
    """The file's first chunk, which stands for all of it, and the chosen rows with any SMILES."""
    wanted = set(range(3) if rows is None else rows)
    sample, chosen, n_seen = None, {}, 0
    for part in parts_of(model, source):
        readable = (
            np.ones(count_rows(part.inputs), bool) if part.readable is None else part.readable
        )
        for place, number in enumerate((n_seen + np.flatnonzero(readable)).tolist()):
            if number in wanted:
                one_row = take_rows(part.inputs, slice(place, place + 1))
                chosen[number] = one_row, part.smiles and part.smiles[place]
        n_seen += len(readable)
        if sample is None and readable.any():
            sample = part
        if sample is not None and len(chosen) == len(wanted):
            break
    if sample is None or (rows is not None and wanted - chosen.keys()):
        row = min(wanted - chosen.keys())
        raise InputError(f"Row {row} is unreadable or absent. The rows are 0 to {n_seen - 1}.")
    return sample, chosen


def _row_section(model: TrainedModel, number: int, one_row: Any, smiles: str | None) -> Section:
    found = explanation.explain_one(model, one_row, smiles)
    task, outputs = model.fitted.task, named_outputs(model, one_row).iloc[0]
    if not task.gives_probabilities:
        verdict = ", ".join(plain_number(value, 6) for value in outputs)
    elif task.has_labels:
        verdict = ", ".join(model.classes_[found.prediction == 1]) or "no label"
    else:
        verdict = f"{found.prediction}, with probability {model.predict_proba(one_row).max():.3f}"
    noun = "Molecule" if smiles else "Row"
    if model.config.takes_graphs and not smiles:
        noun = "Vertex" if isinstance(one_row, Vertices) else "Graph"
    title = f"{noun} {number}: {verdict}"
    if not isinstance(model.encoder, TableEncoder):
        return Section(title, smiles or "", found.text, found.draw())

    # Of several outputs: the likeliest class or label, or the first quantity.
    place = int(outputs.argmax()) if task.gives_probabilities else 0
    own = shapley.attributions(model, one_row)
    labels = [
        f"{name} = {shown(value)}"
        for name, value in zip(own.feature_names, own.data[0], strict=True)
    ]
    parts = pd.Series(own.values.reshape(len(labels), -1)[:, place], labels)
    parts = parts.iloc[np.argsort(-parts.abs().to_numpy(), kind="stable")]
    if len(rest := parts.iloc[_N_PARTS:]) > 1:
        parts = pd.concat([parts.iloc[:_N_PARTS], pd.Series({f"{len(rest)} others": rest.sum()})])
    note = (
        f"The {outputs.index[place]} is {plain_number(own.base_values.ravel()[place], 3)} for a "
        f"typical row. This row's values move it to {plain_number(outputs.iloc[place], 3)}:"
    )
    return Section(title, note, found.text, figures.draw_parts(parts, outputs.index[place]))
