"""Fitting a model, by its name, to a user's examples."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import scipy.sparse

from tabtree._utils.names import is_dotted
from tabtree._utils.settings import build
from tabtree.core.bags import is_bag
from tabtree.core.contract import as_variant, baseline_names, find_model, model_names
from tabtree.core.flax_adapter import FlaxModel
from tabtree.core.trained_model import TrainedModel, fit_model
from tabtree.data.examples import Examples
from tabtree.data.files.for_fitting import TrainingData
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.holdout import one_fold
from tabtree.data.smiles import as_molecules
from tabtree.errors import InputError, unknown
from tabtree.estimators.base import MIN_VALIDATION_ROWS, Estimator
from tabtree.estimators.loading import ESTIMATORS
from tabtree.runs.config_files import with_value
from tabtree.training.config import TrainConfig
from tabtree.training.progress import ProgressTracker
from tabtree.training.tasks import TASKS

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
    examples: Examples  # all of the user's, in the form that this model takes
    fit: Callable[[Examples], TrainedModel]  # with the notes that read later files alike


def is_graphs(loaded: TrainingData) -> bool:
    return isinstance(loaded.inputs, GraphSet | Vertices)


def suits_inputs(config: Any, loaded: TrainingData) -> bool:
    return loaded.smiles is not None or config.takes_graphs == is_graphs(loaded)


def config_class(name: str) -> Any:
    """For any name that `choose` takes."""
    known = sorted({*_FAMILIES, *model_names(), *baseline_names()})
    if name not in known and not is_dotted(name):
        raise unknown("model", name, known)
    return find_model("lcn" if name == "elcn" else as_variant(name)[0]).Config


def choose(
    loaded: TrainingData, name: str | None, settings: Mapping[str, Any], seed: int, verbose: bool
) -> Choice:
    """Ours, their variants and bare modules are estimators. Others have their own defaults."""
    is_sparse = scipy.sparse.issparse(loaded.inputs)
    name = name or ("treeg" if is_graphs(loaded) else "elcn" if is_sparse else "dofen")
    name = name if is_dotted(name) else name.lower()
    config = config_class(name)
    if not suits_inputs(config, loaded):
        raise InputError(
            "Graphs need the model 'treeg' or a graph network, and those take nothing else. Graphs "
            "come as a TU folder or zip, as a table of vertices with --edges, or as --smiles."
        )
    if loaded.task not in config.tasks:
        raise InputError(
            f"The model {name!r} does not do {loaded.task}. Choose another --model, or give "
            "another --task."
        )
    examples = loaded.examples
    if loaded.smiles is not None and config.takes_graphs:
        graphs, _ = as_molecules(loaded.smiles.tolist(), True, keep_places=True)
        examples = examples._replace(inputs=graphs)
    model, given = as_variant(name)
    for key, value in settings.items():
        given = with_value(given, key, value)

    if model in _FAMILIES:
        family = _FAMILIES[model] + "Vertex" * isinstance(loaded.inputs, Vertices)
    elif isinstance(find_model(model), FlaxModel):
        own = given.keys() & vars(config).get("__annotations__", {}).keys()
        options = given.get("network_options", {}) | {key: given.pop(key) for key in own}
        family, given = "Network", given | {"network": name, "network_options": options}
    else:
        build(config, given)  # finds a typo before any work
        return Choice(name, examples, partial(_fit_plain, name, given, seed, verbose, loaded))

    kind = "Classifier" if TASKS[loaded.task].gives_probabilities else "Regressor"
    estimator = ESTIMATORS[family + kind]()
    for setting in given.keys() - estimator.get_params().keys():
        fields = (field.name for field in dataclasses.fields(config))
        raise unknown("setting", setting, {*estimator.get_params(), *fields})
    estimator.set_params(**{"random_state": seed, "verbose": verbose, **given})
    title = name if is_dotted(name) else family + kind
    return Choice(title, examples, partial(_fit_estimator, estimator, loaded))


def _fit_estimator(estimator: Estimator, loaded: TrainingData, train: Examples) -> TrainedModel:
    rows = {"groups": train.groups, "order_by": train.order}
    if isinstance(own := train.inputs, Vertices):
        estimator.fit(own.graph, train.targets, train.weights, vertices=own.numbers, **rows)
    else:
        estimator.fit(own, train.targets, train.weights, **rows)
    estimator.model_ = dataclasses.replace(estimator.model_, notes={"source": loaded.notes})
    return estimator._annotated()


def _fit_plain(
    name: str,
    given: dict[str, Any],
    seed: int,
    verbose: bool,
    loaded: TrainingData,
    train: Examples,
) -> TrainedModel:
    """Like ours, a network keeps its best epoch, if enough rows can be held out to choose it."""
    cls, validation = find_model(name).Config, None
    is_network = issubclass(cls, TrainConfig)
    config = build(cls, given)
    if (is_network or config.needs_validation) and not is_bag(config):
        kept, held = one_fold(train, 0.1, loaded.task == "classification", seed)
        if len(held) >= MIN_VALIDATION_ROWS:
            train, validation = train.take(kept), train.take(held)
    if is_network:
        is_watched = validation is not None or is_bag(config)
        given = {"restore_best": is_watched, "batch_size": "auto", **given}
    with contextlib.closing(ProgressTracker(verbose)) as tracker:
        model = fit_model(name, build(cls, given), loaded.task, train, validation, seed, tracker)
    return dataclasses.replace(model, notes={"source": loaded.notes})
