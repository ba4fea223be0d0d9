"""Predicting a user's file a chunk at a time, as CSV."""

import csv
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from tabtree.data.dataset import count_rows
from tabtree.data.reading.for_predicting import Part, read_for_predicting
from tabtree.data.reading.source import Source
from tabtree.errors import InputError
from tabtree.models.trained import TrainedModel
from tabtree.plain_text import for_csv


def parts_of(model: TrainedModel, source: Source) -> Iterator[Part]:
    return read_for_predicting(source, model.encoder, model.notes.get("source", {}))


def write_predictions(model: TrainedModel, source: Source, proba: bool, out: TextIO) -> None:
    """One row per input row, in order. A molecule that cannot be read gets an empty one."""
    if proba and not model.fitted.task.gives_probabilities:
        raise InputError("A regression model gives no probabilities, so leave out --proba.")
    header = ["prediction", *(f"proba_{label}" for label in model.classes_ if proba)]
    writer = csv.writer(out, lineterminator="\n")
    for number, part in enumerate(parts_of(model, source)):
        rows = _rows(model, part.inputs, proba) if count_rows(part.inputs) else []
        if part.readable is not None:
            remaining = iter(rows)
            rows = [next(remaining) if known else [""] * len(header) for known in part.readable]
        if part.names is not None:
            header = ["graph", *header]
            rows = [[for_csv(name), *row] for name, row in zip(part.names, rows, strict=True)]
        writer.writerows([header] * (number == 0) + rows)


def _rows(model: TrainedModel, inputs: Any, proba: bool) -> list[list[Any]]:
    targets, task = model.target_encoder, model.fitted.task
    if not task.gives_probabilities:
        return [[value] for value in model.predict(inputs).tolist()]
    shares = model.predict_proba(inputs)
    if task.has_labels:
        labels = [for_csv("|".join(targets.labels[row > 0.5])) for row in shares]
    else:
        labels = np.array([for_csv(label) for label in targets.labels.tolist()], object)[
            shares.argmax(1)
        ]
    if not proba:
        return [[label] for label in labels]
    pairs = zip(labels, shares.tolist(), strict=True)
    return [[label, *(f"{share:.7g}" for share in row)] for label, row in pairs]
