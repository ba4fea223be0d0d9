"""DOFEN under the model contract."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.core.variants import make_network
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.layers.features import numeric_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.modules import overrides
from tabtree.models.dofen.catboost_trees import catboost_trees
from tabtree.models.dofen.config import Config
from tabtree.models.dofen.expansion import Expansion
from tabtree.models.dofen.fast import TWINS
from tabtree.models.dofen.gentle import gentle_start, gentle_step
from tabtree.models.dofen.network import DOFEN, CategoryConditions
from tabtree.models.dofen.placement import (
    centred_targets,
    even_chances,
    importance_chances,
    place_thresholds,
)
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@dataclass(frozen=True)
class ForestLoss(Objective):
    """Every forest has its own loss; the prediction is the mean of their logits."""

    network: DOFEN
    task: Task
    layout: Layout
    is_gentle: bool = False

    @classmethod
    def of(cls, config: Config, task: Task, layout: Layout) -> "ForestLoss":
        return cls(TWINS.choose(build_network(config, task, layout)), task, layout, config.gentle)

    def restrained(self, params: Any, moved: Any) -> Any:
        return gentle_step(params, moved) if self.is_gentle else moved

    def columns(self, inputs: Any) -> tuple[jax.Array, jax.Array | None]:
        return numeric_features(inputs, self.layout), inputs.get("categorical")

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        loss = partial(self.task.loss, targets=batch.targets, weights=batch.weights)

        def of_batch(network: DOFEN) -> jax.Array:
            changed = {
                name for name in ("__call__", "training_loss") if overrides(network, DOFEN, name)
            }
            if changed == {"__call__"}:  # the forests' own losses would never train what it adds
                return loss(network(*self.columns(batch.inputs), True))
            return network.training_loss(*self.columns(batch.inputs), loss)

        rngs = dict(zip(("forests", "dropout"), jax.random.split(key), strict=True))
        value, changed = self.network.apply(
            variables, method=of_batch, rngs=rngs, mutable="batch_stats"
        )
        return value, dict(changed)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits: Any = self.network.apply(variables, *self.columns(inputs))
        return self.task.outputs(logits)

    def embed(self, variables: Variables, inputs: Any) -> Any:
        return self.network.apply(variables, *self.columns(inputs), method="embed")


def build_network(config: Config, task: Task, layout: Layout, may_import: bool = False) -> DOFEN:
    names = {field.name for field in dataclasses.fields(DOFEN)}
    fields = {name: value for name, value in vars(config).items() if name in names}
    fields |= {"n_numeric": layout.n_numeric, "cardinalities": layout.cardinalities}
    network = make_network(config, DOFEN, may_import, n_outputs=task.n_outputs, **fields)
    if config.own_thresholds and network.category_conditions is not CategoryConditions:
        raise InputError("Other 'category_conditions' need own_thresholds=False.")
    return network


def example_row(network: DOFEN) -> tuple[np.ndarray, np.ndarray]:
    numeric = np.zeros((1, network.n_numeric), np.float32)
    return numeric, np.zeros((1, len(network.cardinalities)), np.int32)


def initial_variables(network: DOFEN, seed: int) -> Variables:
    return initialise(network, seed, *example_row(network))


class Survey(NamedTuple):
    """What a look at all training rows decides, so that a bag's models agree in their shapes."""

    expansion: Expansion | None
    chances: np.ndarray | None  # of each column, to be tested


def shared_by_bag(config: Config, problem: Problem, seed: int) -> dict[str, Survey]:
    layout, inputs = problem.layout, problem.train.inputs
    expansion, origins = None, np.arange(layout.n_columns)
    if config.expand_columns and "numeric" in inputs:
        expansion = Expansion.of(inputs, layout, problem.task.n_outputs)
        origins = expansion.origins(layout)
    chances = None if expansion is None else even_chances(origins)
    if config.column_choice == "importance":
        chances = importance_chances(_expanded(problem, expansion, seed)[0], origins, seed)
    return {"survey": Survey(expansion, chances)}


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, survey: Survey | None = None
) -> Variables:
    survey = survey or shared_by_bag(config, problem, seed)["survey"]
    problem, expansion = _expanded(problem, survey.expansion, seed)
    network = build_network(config, problem.task, problem.layout, may_import=True)
    objective = ForestLoss.of(config, problem.task, problem.layout)
    _refuse_oversized(config, problem, in_blocks=type(objective.network) is not type(network))
    variables = jax.device_get(initial_variables(network, seed))
    if config.column_choice == "catboost":
        variables["structure"]["trees"] = catboost_trees(problem, config.m, config.depth, seed)
    if config.own_thresholds:
        structure = variables["structure"]
        variables["structure"] = place_thresholds(structure, problem, survey.chances, seed)
    if config.gentle:
        variables["params"] = gentle_start(variables["params"], problem, config.output_layers)
    trained = train(objective, variables, problem, config, seed, tracker)
    return trained if expansion is None else {**trained, "expansion": expansion._asdict()}


def _expanded(
    problem: Problem, expansion: Expansion | None, seed: int
) -> tuple[Problem, Expansion | None]:
    if expansion is None:
        return problem, None
    generator, validation = np.random.default_rng([seed, 1]), problem.validation
    expansion, inputs = expansion.learn(problem.train.inputs, *centred_targets(problem), generator)
    return dataclasses.replace(
        problem,
        layout=Layout(inputs["numeric"].shape[1]),
        train=problem.train._replace(inputs=inputs),
        validation=validation and validation._replace(inputs=expansion.apply(validation.inputs)),
    ), expansion


class Forest(NamedTuple):
    """One fitted model, ready to run on encoded rows."""

    objective: ForestLoss
    variables: Variables  # the network's
    expansion: Expansion | None
    origins: np.ndarray  # for each of the network's columns, the encoded one that it comes from

    @classmethod
    def of(cls, fitted: Fitted[Config]) -> "Forest":
        variables, layout = dict(fitted.variables), fitted.layout
        expansion, origins = None, np.arange(layout.n_columns)
        if "expansion" in variables:
            expansion = Expansion(**variables.pop("expansion"))
            layout = Layout(len(origins := expansion.origins(layout)))
        return cls(ForestLoss.of(fitted.config, fitted.task, layout), variables, expansion, origins)

    def inputs(self, encoded: Any) -> Any:
        return encoded if self.expansion is None else self.expansion.apply(encoded)

    def over_rows(self, function: Callable, encoded: Any) -> np.ndarray:
        return self.objective.over_rows(function, self.variables, self.inputs(encoded))


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    return Forest.of(fitted).over_rows(ForestLoss.outputs, inputs)


def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    """The mean of the forests' embeddings."""
    return Forest.of(fitted).over_rows(ForestLoss.embed, inputs)


def _refuse_oversized(config: Config, problem: Problem, in_blocks: bool) -> None:
    layout, width = problem.layout, config.hidden_size
    n_trees = config.n_trees or config.m * layout.n_columns
    per_column = 0 if config.own_thresholds else config.m * config.depth
    size = "'n_trees'" if config.n_trees else "'m'"
    n_square_layers = layout.n_columns * (config.condition_layers - 1) + len(layout.cardinalities)
    parameters = (
        n_trees * (width + config.weight_layers * config.depth**2)
        + per_column * (per_column * n_square_layers + sum(layout.cardinalities))
        + config.output_layers * width**2
    )
    require_fits(parameters, "DOFEN's parameters", f"Lower {size}, 'depth' or 'hidden_size'.")
    rows = max(min(config.batch_size, len(problem.train.targets)), 256)
    require_fits(
        n_trees * config.depth * rows,
        "A batch's conditions",
        f"Lower {size}, 'depth' or 'batch_size'.",
    )
    n_forests = max(config.n_forests, config.n_train_forests or 0)
    per_forest = max(n_trees, rows * max(problem.task.n_outputs, 0 if in_blocks else width))
    require_fits(n_forests * per_forest, "The forests", "Use fewer forests.")
