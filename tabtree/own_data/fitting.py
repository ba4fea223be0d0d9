"""Fitting an estimator to a user's examples, and scoring it on rows that it never saw."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.reading.for_fitting import Loaded
from tabtree.data.splits import hold_out
from tabtree.errors import InputError, unknown
from tabtree.estimators.base import Estimator
from tabtree.estimators.loading import ESTIMATORS
from tabtree.models.trained import Examples, TrainedModel
from tabtree.training.metrics import score
from tabtree.training.problem import Rows

_FAMILIES = {
    "dofen": "DOFEN",
    "lcn": "LCN",
    "elcn": "ELCN",
    "sbn": "SBN",
    "dndf": "DNDF",
    "treeg": "TreeG",
}


def is_graphs(loaded: Loaded) -> bool:
    return isinstance(loaded.inputs, GraphSet | Vertices)


def choose_estimator(
    loaded: Loaded, name: str | None, settings: Mapping[str, Any], seed: int
) -> Estimator:
    is_sparse = scipy.sparse.issparse(loaded.inputs)
    name = (name or ("treeg" if is_graphs(loaded) else "elcn" if is_sparse else "dofen")).lower()
    if name not in _FAMILIES:
        raise unknown("model", name, _FAMILIES)
    if is_graphs(loaded) != (name == "treeg"):
        raise InputError(
            "Graphs need the model 'treeg', and it takes nothing else. Graphs come as a TU folder "
            "or zip, or as a table of vertices with --edges."
        )
    kind = "Classifier" if loaded.task == "classification" else "Regressor"
    per_vertex = "Vertex" * isinstance(loaded.inputs, Vertices)
    if (found := ESTIMATORS.get(_FAMILIES[name] + per_vertex + kind)) is None:
        raise InputError(
            f"The model {name!r} does not do regression. Choose another --model, or "
            "give --task classification."
        )
    estimator = found()
    for setting in settings.keys() - estimator.get_params().keys():
        raise unknown("setting", setting, estimator.get_params())
    return estimator.set_params(**{"random_state": seed, "verbose": True, **settings})


def fit_estimator(estimator: Estimator, loaded: Loaded, train: Examples) -> TrainedModel:
    """Its model, with the notes that rebuild the estimator and read later files alike."""
    if isinstance(train.inputs, Vertices):
        estimator.fit(train.inputs.graph, train.targets, vertices=train.inputs.numbers)
    else:
        estimator.fit(train.inputs, train.targets)
    estimator.model_ = dataclasses.replace(estimator.model_, notes={"source": loaded.notes})
    return estimator._annotated()


def fit_and_score(
    estimator: Estimator, loaded: Loaded, holdout: float, seed: int, out: Path
) -> tuple[dict[str, dict[str, float]], int]:
    """Saves the model. Returns its scores and a baseline's, and the count of held-out rows."""
    examples = Examples(loaded.inputs, loaded.targets)
    kept, held = hold_out(loaded.targets, holdout, loaded.task == "classification", seed)
    train, test = examples.take(kept), examples.take(held)
    model = fit_estimator(estimator, loaded, train)
    model.save(out)
    if not len(held):
        return {}, 0
    found = model.evaluate(test.inputs, test.targets)
    return {type(estimator).__name__: found, **_baseline(model, train, test)}, len(held)


def _baseline(model: TrainedModel, train: Examples, test: Examples) -> dict[str, dict[str, float]]:
    targets = model.target_encoder
    name, outputs = "baseline (the mean)", np.zeros(1)  # which is zero once standardised
    if targets.kind == "classification":
        name = "baseline (the commonest class)"
        outputs = np.bincount(targets.encode(train.targets)) / len(train.targets)
    rows = Rows(None, targets.encode(test.targets))
    return {
        name: score(targets.task, np.tile(outputs, (len(rows.targets), 1)), rows, targets.spread)
    }
