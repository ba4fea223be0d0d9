"""Predicting a user's file a chunk at a time, as CSV."""

import csv
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import numpy as np

from tabtree._utils.escaping import for_csv
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows
from tabtree.data.files.for_predicting import Part, read_for_predicting
from tabtree.data.files.source import Source
from tabtree.errors import InputError
from tabtree.explain import shapley


def parts_of(model: TrainedModel, source: Source) -> Iterator[Part]:
    return read_for_predicting(source, model.encoder, model.notes.get("source", {}))


class PredictionOptions(NamedTuple):
    """Beside the prediction."""

    proba: bool = False
    interval: float | None = None
    attributions: bool = False


def write_predictions(
    model: TrainedModel, source: Source, wanted: PredictionOptions, out: TextIO
) -> None:
    """One row per input row, in order. A molecule that cannot be read gets an empty one."""
    if wanted.proba and not model.fitted.task.gives_probabilities:
        raise InputError("A regression model gives no probabilities, so leave out --proba.")
    if wanted.interval is not None and model.fitted.task.gives_probabilities:
        raise InputError("--interval is for regression. For a classifier, give --proba.")
    writer, header = csv.writer(out, lineterminator="\n"), _header(model, wanted)
    for number, part in enumerate(parts_of(model, source)):
        rows = _rows(model, part.inputs, wanted) if count_rows(part.inputs) else []
        if part.readable is not None:
            remaining = iter(rows)
            rows = [next(remaining) if known else [""] * len(header) for known in part.readable]
        if part.names is not None:
            header = ["graph", *header]
            rows = [[for_csv(name), *row] for name, row in zip(part.names, rows, strict=True)]
        writer.writerows([header] * (number == 0) + rows)


def _header(model: TrainedModel, wanted: PredictionOptions) -> list[str]:
    kind, labels = model.target_encoder.kind, model.classes_.tolist()
    targets = [f"_{label}" for label in labels] if kind == "multioutput" else [""]
    names = [f"prediction{own}" for own in targets]
    names += [f"proba_{label}" for label in labels if wanted.proba]
    if wanted.interval is not None:
        names += [f"{end}{own}" for own in targets for end in ("lower", "upper")]
    if wanted.attributions:
        is_one = not labels or (kind == "classification" and len(labels) == 2)
        for own in [""] if is_one else [f"_{label}" for label in labels]:
            names += [f"base_value{own}", *(f"attribution{own}_{n}" for n in model.input_names)]
    return names


def _rows(model: TrainedModel, inputs: Any, wanted: PredictionOptions) -> list[list[Any]]:
    targets, task, outputs = model.target_encoder, model.fitted.task, model.outputs(inputs)
    if not task.gives_probabilities:
        predicted = targets.decode(outputs).reshape(len(outputs), -1).tolist()
    elif task.has_labels:
        predicted = [[for_csv("|".join(targets.labels[row > 0.5]))] for row in outputs]
    else:
        labels = np.array([for_csv(label) for label in targets.labels.tolist()], object)
        predicted = labels[outputs.argmax(axis=1), None].tolist()
    more = [outputs] if wanted.proba else []
    if wanted.interval is not None:
        more.append(model.predict_interval(inputs, wanted.interval))
    if wanted.attributions:
        found = shapley.attributions(model, inputs)
        more.append(np.moveaxis(np.hstack([found.base_values[:, None], found.values]), 1, -1))
    if not more:
        return predicted
    form = ".7g" if task.gives_probabilities else ".10g"
    numbers = np.hstack([own.reshape(len(outputs), -1) for own in more]).tolist()
    pairs = zip(predicted, numbers, strict=True)
    return [[*first, *(format(number, form) for number in row)] for first, row in pairs]
