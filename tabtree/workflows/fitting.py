"""Fitting a model, by its name, to a user's examples."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tabtree._utils.names import is_dotted
from tabtree._utils.settings import build
from tabtree.core import bags
from tabtree.core.contract import as_variant, baseline_names, find_model, model_names
from tabtree.core.fitting import fit_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.preprocessing import gives_sparse_rows
from tabtree.data.examples import Examples
from tabtree.data.files.training_data import TrainingData
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError, unknown
from tabtree.estimators.base import Estimator
from tabtree.estimators.families import FAMILIES, estimator_for, plain_settings, with_parameters
from tabtree.estimators.loading import ESTIMATORS
from tabtree.estimators.parameters import EstimatorParameters
from tabtree.models.blend.config import DEFAULT_MEMBERS, as_pairs
from tabtree.runs.config_files import with_value
from tabtree.training.config import ModelConfig
from tabtree.training.deadline import Deadline
from tabtree.training.progress import ProgressTracker
from tabtree.training.tasks import TASKS


class ChosenModel(NamedTuple):
    """A model that is ready to be fitted to a user's rows, or to some of them.

    Attributes:
        title: What the printed scores call it.
        task: What kind of targets the rows have.
        examples: All of the user's rows.
        fit: Fits a new model to some examples, within any `time_limit` in seconds. Its notes let
            it read later files alike.
        is_bag: Whether its settings ask for a bag.
    """

    title: str
    task: TaskKind
    examples: Examples
    fit: Callable[..., TrainedModel]
    is_bag: bool


def is_graphs(loaded: TrainingData) -> bool:
    """Returns whether the user's rows are graphs or vertices."""
    return isinstance(loaded.inputs, GraphSet | Vertices)


def suits_inputs(config: type[ModelConfig], loaded: TrainingData) -> bool:
    """Returns whether a model with this `Config` takes the user's kind of rows."""
    return isinstance(loaded.inputs, Molecules) or config.takes_graphs == is_graphs(loaded)


def config_class(name: str) -> type[ModelConfig]:
    """Returns the `Config` of any model that `choose` takes."""
    known = sorted({*FAMILIES, *model_names(), *baseline_names()})
    if name not in known and not is_dotted(name):
        raise unknown("model", name, known)
    return find_model("lcn" if name == "elcn" else as_variant(name)[0]).Config


def choose(
    loaded: TrainingData,
    name: str | None,
    settings: Mapping[str, Any],
    seed: int,
    verbose: bool | None,
) -> ChosenModel:
    """Finds the model that `--model` names, and checks it and its settings before any work.

    tabtree's models, their variants and bare Flax modules are fitted as estimators, with the
    estimators' defaults. Any other has the defaults of its `Config`.

    Args:
        loaded: The user's rows.
        name: The model's name, or None for the default for such rows.
        settings: What `--set` gave. A dotted key reaches into a dictionary of options.
        seed: The seed of every fit.
        verbose: Whether fits show a progress bar. With None, long ones do on a terminal.
    """
    name = name or _default_model(loaded)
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
    values = as_variant(name)[1]
    if name == "blend":
        settings = _addressed_to_members(settings)
    for key, value in settings.items():
        values = with_value(values, key, value)

    kind = "Classifier" if TASKS[loaded.task].gives_probabilities else "Regressor"
    parameters = {"random_state": seed, "verbose": verbose, **values}
    estimator: Estimator | None
    if name == "blend":
        of_grove = list(ESTIMATORS["Grove" + kind]().get_params())
        estimator = with_parameters(ESTIMATORS["Blend" + kind](), parameters, of_grove)
    else:
        rows = "Vertex" if isinstance(loaded.inputs, Vertices) else ""
        estimator = estimator_for(name, parameters, rows + kind)
    if estimator is None:
        built = build(config, plain_settings(name, values))
        fit = partial(_fit_plain, name, built, seed, verbose, loaded)
        return ChosenModel(name, loaded.task, loaded.examples, fit, bags.is_bag(built))

    title = name if is_dotted(name) else type(estimator).__name__
    is_bag = estimator.get_params().get("n_bags", 1) not in (1, "auto")
    fit = partial(_fit_estimator, estimator, loaded)
    return ChosenModel(title, loaded.task, loaded.examples, fit, is_bag)


def _addressed_to_members(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Lets "members.NAME.SETTING" change one of a blend's members, and keeps the others.

    A setting of its network, such as "epochs", needs no such prefix.
    """
    of_grove = ESTIMATORS["GroveRegressor"]().get_params().keys()
    of_blend = ESTIMATORS["BlendRegressor"]().get_params().keys() - {"patience", "restore_best"}
    members = {
        name: dict(values) for name, values in as_pairs(settings.get("members", DEFAULT_MEMBERS))
    }
    only_of_grove = of_grove - of_blend if "grove" in members else set()
    addressed = {
        f"members.grove.{key}" if key.partition(".")[0] in only_of_grove else key: value
        for key, value in settings.items()
    }
    if not any(key.startswith("members.") for key in addressed):
        return addressed
    addressed.pop("members", None)
    return {"members": members, **addressed}


def _default_model(loaded: TrainingData) -> str:
    if is_graphs(loaded):
        return "treeg"
    return "elcn" if gives_sparse_rows(loaded.inputs) else "blend"


def _without_single_group(train: Examples) -> Examples:
    """Holding out one of two groups or moments leaves one, within which rows are alike."""
    roles = {"groups": train.groups, "order": train.order}
    single = [name for name, values in roles.items() if values is not None and not np.ptp(values)]
    return train._replace(**dict.fromkeys(single))


def _fit_estimator(
    unfitted: Estimator, loaded: TrainingData, train: Examples, time_limit: float | None = None
) -> TrainedModel:
    estimator = copy.copy(unfitted)  # so that no fit can continue from another
    estimator.time_limit = time_limit or estimator.time_limit
    train = _without_single_group(train)
    inputs, keywords = train.inputs, {"groups": train.groups, "order_by": train.order}
    if isinstance(inputs, Vertices):
        keywords["vertices"] = inputs.numbers
        inputs = inputs.graph
    estimator.fit(inputs, train.targets, train.weights, **keywords)
    estimator.model_ = dataclasses.replace(estimator.model_, notes={"source": loaded.notes})
    return estimator._annotated()


def _fit_plain(
    name: str,
    config: ModelConfig,
    seed: int,
    verbose: bool | None,
    loaded: TrainingData,
    train: Examples,
    time_limit: float | None = None,
) -> TrainedModel:
    with ProgressTracker(verbose, deadline=Deadline.for_training(time_limit)) as tracker:
        model = fit_model(
            name,
            config,
            loaded.task,
            _without_single_group(train.without_zero_weights()),
            seed=seed,
            tracker=tracker,
            all_targets=train.targets,
            validation_fraction=EstimatorParameters.validation_fraction,
            refit=True,
        )
    return dataclasses.replace(model, notes={"source": loaded.notes})
