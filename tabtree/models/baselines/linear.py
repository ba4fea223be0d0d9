"""A linear model with an L2 penalty: ridge or logistic regression. A member of the blend.

It minimises  Σ loss(b + W·z) + λ‖W‖² / 2  over the standardised columns z, by L-BFGS. Each round
lowers λ and goes on from the last solution, and the validation rows choose among the rounds.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize

from tabtree._utils.settings import Count, Positive, settings
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.models.baselines.shared import expanded_columns
from tabtree.models.baselines.shared.expanded_columns import ExpandedConfig, Plan, logits_of
from tabtree.models.baselines.shared.expanded_columns import shared_by_bag as shared_by_bag
from tabtree.training.config import LossConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stopping import BestScore, require_validation, validation_record
from tabtree.training.tasks import Task
from tabtree.training.tracking import Record, Tracker

_MAX_ITERATIONS = 30  # in a round
_CLIP_SIGMAS = 5.0  # a rare flag, or a value far from all training rows, counts as no more


@settings
class Config(ExpandedConfig, LossConfig):
    """Holds the settings of the linear model.

    Attributes:
        penalties: The strength of the L2 penalty in each round, beside the sum of the rows' losses.
    """

    penalties: tuple[Positive, ...] = (1000.0, 100.0, 10.0, 1.0)
    patience: Count | None = 1

    def __post_init__(self) -> None:
        if not self.penalties:
            raise ValueError("'penalties' needs at least one value.")

    def search_space(self) -> dict[str, str]:
        """Returns the choices that `tabtree tune` searches by default."""
        return {"scaling": "ranks,quantile,standard"}


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, plan: Plan | None = None
) -> Variables:
    """Fits the model under each penalty in turn, and returns the best one's coefficients."""
    if config.keeps_best:
        require_validation(problem, "Choosing the penalty ('patience')")
    plan = plan or shared_by_bag(config, problem, seed)["plan"]
    problem, variables = expanded_columns.expand(problem, plan, seed)
    rows, validation_rows = expanded_columns.joined_rows(problem, plan)
    centres = problem.train.inputs.mean(axis=0, dtype=np.float64)
    spreads = problem.train.inputs.std(axis=0, dtype=np.float64)
    slopes = 1 / np.where(spreads > 1e-6, spreads, np.inf)
    variables |= {"centres": centres.astype(np.float32), "slopes": slopes.astype(np.float32)}
    rows = jax.device_put(rows._replace(inputs=_standardised(variables, rows.inputs)))

    base = expanded_columns.constant_scores(problem)
    coefficients = expanded_columns.padded(base[None], 1 + len(centres))  # b, then W's rows
    state = 0, coefficients, coefficients, BestScore(), False
    number, coefficients, kept, best, has_ended = tracker.begin(
        state, len(config.penalties), "round"
    )
    while not (has_ended or tracker.wants_to_stop):
        coefficients, outputs = _minimise(
            problem.task, coefficients, rows, config.penalties[number]
        )
        number += 1
        record: Record = {"round": number}
        if problem.validation is not None:
            on_validation = problem.score(outputs[validation_rows], problem.validation)
            best = best.after(number, on_validation, config)
            record |= validation_record(on_validation)
        if best.step == number or not config.keeps_best:
            kept = coefficients
        has_ended = number == len(config.penalties) or best.is_out_of_patience(number, config)
        tracker.record(record, (number, coefficients, kept, best, has_ended), has_ended)
    return {**variables, "coefficients": kept}


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns the model as a JAX function."""
    cost = 10 * fitted.variables["coefficients"].size
    return Forward(_outputs, (fitted.task, fitted.layout), fitted.variables, cost)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    return as_forward(fitted).over_rows(inputs)


def _outputs(static: tuple[Task, Layout], variables: Variables, inputs: Arrays) -> jax.Array:
    task, layout = static
    features = _standardised(variables, expanded_columns.features_of(variables, inputs, layout))
    return task.outputs(_logits(task, variables["coefficients"], features))


def _standardised(variables: Variables, features: jax.Array) -> jax.Array:
    scaled = (features - variables["centres"]) * variables["slopes"]
    return scaled.clip(-_CLIP_SIGMAS, _CLIP_SIGMAS)


def _logits(task: Task, coefficients: jax.Array, features: jax.Array) -> jax.Array:
    scores = coefficients[0] + jnp.matmul(features, coefficients[1:], precision="highest")
    return logits_of(task, scores)


def _minimise(
    task: Task, start: np.ndarray, rows: Rows, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the coefficients of least cost, and the rows' outputs under them."""

    def cost_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(start.shape).astype(np.float32)
        (cost, _), gradient = _cost(coefficients, task, rows, penalty)
        return float(cost), np.asarray(gradient, np.float64).ravel()

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6}  # the cost is in float32
    result = scipy.optimize.minimize(
        cost_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options
    )
    coefficients = result.x.reshape(start.shape).astype(np.float32)
    (_, outputs), _ = _cost(coefficients, task, rows, penalty)
    return coefficients, np.asarray(outputs)


@partial(jax.jit, static_argnums=1)
@partial(jax.value_and_grad, has_aux=True)
def _cost(
    coefficients: jax.Array, task: Task, rows: Rows, penalty: float
) -> tuple[jax.Array, jax.Array]:
    """Returns the penalised loss per row, and beside it the outputs [rows, outputs]."""
    logits = _logits(task, coefficients, rows.inputs)
    loss = task.loss(logits, jnp.asarray(rows.targets), jnp.asarray(rows.weights))
    return (loss + penalty / 2 * jnp.square(coefficients[1:]).sum()) / len(logits), task.outputs(
        logits
    )
