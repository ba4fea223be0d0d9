"""The explanation page: one HTML file with its figures inside, and no scripts."""

import base64
import html
import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.graphs.sets import Vertices
from tabtree.data.reading.source import Source
from tabtree.errors import InputError
from tabtree.models import explanation
from tabtree.models.trained import TrainedModel
from tabtree.own_data.predicting import parts_of
from tabtree.plain_text import for_xml

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 60rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #ccc; margin-top: 2.5rem }
img { max-width: 100% }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; font-size: 13px }
table { border-collapse: collapse; font-size: 14px }
td, th { border-bottom: 1px solid #ddd; padding: .1rem 1.5rem .1rem 0; text-align: left }
"""


def explanation_page(model: TrainedModel, source: Source, rows: Sequence[int] | None) -> str:
    """`rows` count from 0, and are by default the first three."""
    sample, chosen = _gather(model, source, rows)
    importance = explanation.overall_importance(model, sample)
    title = f"{model.name} on {source.path.name}"
    body = [
        _tag("h1", title),
        _tag("p", f"A {model.target_encoder.kind} model. Rows are counted from 0."),
        _tag("h2", "Overall importance"),
        _tag("p", "What the model relies on. It does not show what causes the target."),
        _image(explanation.draw_importance(importance), "overall importance"),
        _tag("h2", "Chosen rows"),
    ]
    for number, one_row in sorted(chosen.items()):
        body += _row_section(model, number, one_row)
    for section in explanation.structure(model, sample):
        body += [_tag("h2", section.title), _tag("p", section.note)]
        body += [_image(section.figure, section.title), _tag("pre", section.text)]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,">{_tag("title", title)}<style>{_STYLE}</style>'
    return (
        f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n'
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _gather(model: TrainedModel, source: Source, rows: Sequence[int] | None) -> tuple[Any, dict]:
    """The file's first chunk, which stands for all of it, and the chosen rows by number."""
    wanted = set(range(3) if rows is None else rows)
    sample, chosen, n_seen = None, {}, 0
    for part in parts_of(model, source):
        readable = (
            np.ones(count_rows(part.inputs), bool) if part.readable is None else part.readable
        )
        for place, number in enumerate((n_seen + np.flatnonzero(readable)).tolist()):
            if number in wanted:
                chosen[number] = take_rows(part.inputs, slice(place, place + 1))
        n_seen += len(readable)
        if sample is None and readable.any():
            sample = part.inputs
        if sample is not None and len(chosen) == len(wanted):
            break
    if sample is None or (rows is not None and wanted - chosen.keys()):
        row = min(wanted - chosen.keys())
        raise InputError(f"Row {row} is unreadable or absent. The rows are 0 to {n_seen - 1}.")
    return sample, chosen


def _row_section(model: TrainedModel, number: int, one_row: Any) -> list[str]:
    found = explanation.explain(model, one_row, 0)
    task = model.fitted.task
    if not task.gives_probabilities:
        verdict = f"{found.prediction:.6g}"
    elif task.has_labels:
        verdict = ", ".join(model.classes_[found.prediction == 1]) or "no label"
    else:
        verdict = f"{found.prediction}, with probability {model.predict_proba(one_row).max():.3f}"
    noun = "Row"
    if model.config.takes_graphs:
        noun = "Vertex" if isinstance(one_row, Vertices) else "Graph"
    parts = [_tag("h3", f"{noun} {number}: {verdict}"), _image(found.draw(), f"{noun} {number}")]
    if isinstance(one_row, pd.DataFrame):
        lines = [_tag("th", "column") + _tag("th", "value") + _tag("th", "share")]
        for name, share in found.importance.nlargest(8).items():
            cells = name, _shown(one_row[name].iloc[0]), f"{share:.0%}"
            lines.append("".join(_tag("td", cell) for cell in cells))
        parts.append("<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>")
    return [*parts, _tag("pre", found.text)]


def _shown(value: Any) -> str:
    if pd.isna(value) or value == "":
        return "(missing)"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>" if text else ""


def _image(figure: Any, description: str) -> str:
    """As SVG whose text stays text, so that the browser's fonts cover every script."""
    import matplotlib

    if figure is None:
        return ""
    content = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(content, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(for_xml(content.getvalue()).encode()).decode()
    return (
        f'<p><img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{encoded}"></p>'
    )
