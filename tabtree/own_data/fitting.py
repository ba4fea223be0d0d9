"""Fitting a model, by its name, to a user's examples, and scoring it on rows that it never saw."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tabtree.data.examples import Examples
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.reading.for_fitting import Loaded
from tabtree.data.splits import hold_out
from tabtree.errors import InputError, unknown
from tabtree.estimators.base import MIN_VALIDATION_ROWS, Estimator, automatic_batch_size
from tabtree.estimators.loading import ESTIMATORS
from tabtree.models.bare import BareModel
from tabtree.models.contract import as_variant, baseline_names, find_model, model_names
from tabtree.models.trained import TrainedModel, fit_model
from tabtree.names import is_dotted
from tabtree.runs.config_files import with_value
from tabtree.settings import build
from tabtree.training.config import TrainConfig
from tabtree.training.progress import ProgressTracker

_FAMILIES = {
    "dofen": "DOFEN",
    "lcn": "LCN",
    "elcn": "ELCN",
    "sbn": "SBN",
    "dndf": "DNDF",
    "treeg": "TreeG",
}


class Choice(NamedTuple):
    title: str
    fit: Callable[[Examples], TrainedModel]  # with the notes that read later files alike


def is_graphs(loaded: Loaded) -> bool:
    return isinstance(loaded.inputs, GraphSet | Vertices)


def config_class(name: str) -> Any:
    """For any name that `choose` takes."""
    known = sorted({*_FAMILIES, *model_names(), *baseline_names()})
    if name not in known and not is_dotted(name):
        raise unknown("model", name, known)
    return find_model("lcn" if name == "elcn" else as_variant(name)[0]).Config


def choose(
    loaded: Loaded, name: str | None, settings: Mapping[str, Any], seed: int, verbose: bool
) -> Choice:
    """Ours, their variants and bare modules are estimators. Others have their own defaults."""
    is_sparse = scipy.sparse.issparse(loaded.inputs)
    name = name or ("treeg" if is_graphs(loaded) else "elcn" if is_sparse else "dofen")
    name = name if is_dotted(name) else name.lower()
    config = config_class(name)
    if is_graphs(loaded) != config.takes_graphs:
        raise InputError(
            "Graphs need the model 'treeg' or a graph network, and those take nothing else. Graphs "
            "come as a TU folder or zip, or as a table of vertices with --edges."
        )
    if loaded.task not in config.tasks:
        raise InputError(
            f"The model {name!r} does not do {loaded.task}. Choose another --model, or give "
            "another --task."
        )
    model, given = as_variant(name)
    for key, value in settings.items():
        given = with_value(given, key, value)

    if model in _FAMILIES:
        family = _FAMILIES[model] + "Vertex" * isinstance(loaded.inputs, Vertices)
    elif isinstance(find_model(model), BareModel):
        own = given.keys() & vars(config).get("__annotations__", {}).keys()
        options = given.get("network_options", {}) | {key: given.pop(key) for key in own}
        family, given = "Network", given | {"network": name, "network_options": options}
    else:
        build(config, given)  # finds a typo before any work
        return Choice(name, partial(_fit_plain, name, given, seed, verbose, loaded))

    kind = {"classification": "Classifier", "regression": "Regressor"}[loaded.task]
    estimator = ESTIMATORS[family + kind]()
    for setting in given.keys() - estimator.get_params().keys():
        fields = (field.name for field in dataclasses.fields(config))
        raise unknown("setting", setting, {*estimator.get_params(), *fields})
    estimator.set_params(**{"random_state": seed, "verbose": verbose, **given})
    title = name if is_dotted(name) else family + kind
    return Choice(title, partial(_fit_estimator, estimator, loaded))


def fit_and_score(
    choice: Choice, loaded: Loaded, holdout: float, seed: int, out: Path
) -> tuple[dict[str, dict[str, float]], int]:
    """Saves the model. Returns its scores and a baseline's, and the count of held-out rows."""
    examples = Examples(loaded.inputs, loaded.targets)
    kept, held = hold_out(loaded.targets, holdout, loaded.task == "classification", seed)
    train, test = examples.take(kept), examples.take(held)
    model = choice.fit(train)
    model.save(out)
    if not len(held):
        return {}, 0
    task = model.fitted.task
    constant = task.as_columns(model.target_encoder.encode(train.targets)).mean(axis=0)
    baseline = f"baseline (the {'commonest class' if task.gives_probabilities else 'mean'})"
    return {
        choice.title: model.evaluate(test.inputs, test.targets),
        baseline: model.score_outputs(np.tile(constant, (len(held), 1)), test.targets),
    }, len(held)


def _fit_estimator(estimator: Estimator, loaded: Loaded, train: Examples) -> TrainedModel:
    if isinstance(train.inputs, Vertices):
        estimator.fit(train.inputs.graph, train.targets, vertices=train.inputs.numbers)
    else:
        estimator.fit(train.inputs, train.targets)
    estimator.model_ = dataclasses.replace(estimator.model_, notes={"source": loaded.notes})
    return estimator._annotated()


def _fit_plain(
    name: str, given: dict[str, Any], seed: int, verbose: bool, loaded: Loaded, train: Examples
) -> TrainedModel:
    """Like ours, a network keeps its best epoch, if enough rows can be held out to choose it."""
    cls, validation = find_model(name).Config, None
    is_network = issubclass(cls, TrainConfig)
    if is_network or build(cls, given).needs_validation:
        kept, held = hold_out(train.targets, 0.1, loaded.task == "classification", seed)
        if len(held) >= MIN_VALIDATION_ROWS:
            train, validation = train.take(kept), train.take(held)
    if is_network:
        batch_size = automatic_batch_size(len(train.targets))
        given = {"restore_best": validation is not None, "batch_size": batch_size, **given}
    with contextlib.closing(ProgressTracker(verbose)) as tracker:
        model = fit_model(name, build(cls, given), loaded.task, train, validation, seed, tracker)
    return dataclasses.replace(model, notes={"source": loaded.notes})
