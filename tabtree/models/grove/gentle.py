"""The setting `gentle`: a start near the constant model, and short steps for what rows share.

A tree's thresholds and weight touch few rows, and can take long steps. The embeddings, the head
and the oblique conditions touch all rows, and at that learning rate would only add noise.
"""

from dataclasses import dataclass

import jax
import numpy as np

from tabtree.models import dofen
from tabtree.training.problem import Problem, Variables

_START_SCALE = 0.3
# By the name of a parameter, or else of its module. What is left of "ensemble" is the head.
_STEP_SCALES = {"embeddings": 0.17, "mix": 0.17, "ensemble": 0.05}


@dataclass(frozen=True)
class GentleLoss(dofen.ForestLoss):
    """Trains as `dofen.ForestLoss` does, with shorter steps for the parameters that rows share."""

    def adjust_update(self, params: Variables, moved: Variables) -> Variables:
        """Returns the parameters after a step, from those before it and the optimiser's."""

        def shortened(path: tuple, old: jax.Array, new: jax.Array) -> jax.Array:
            names = {getattr(step, "key", None) for step in path}
            for name, scale in _STEP_SCALES.items():
                if name in names:
                    return old + scale * (new - old)
            return new

        return jax.tree.map_with_path(shortened, params, moved)


def gentle_start(params: Variables, problem: Problem, output_layers: int) -> Variables:
    """Returns initial parameters that are smaller, with the classes' frequencies as the last bias.

    A user's own parts, whose parameters have other names, start as they are.
    """
    params = jax.tree.map(np.array, params)
    weights, ensemble = params.get("weights", {}), params.get("ensemble", {})
    for array in (weights.get("kernel"), ensemble.get("embeddings")):
        if array is not None:
            array *= _START_SCALE
    bias, task = ensemble.get(f"bias_{output_layers - 1}"), problem.task
    if task.gives_probabilities and np.shape(bias) == (task.n_outputs,):
        constant = task.constant(problem.train.targets, problem.train.weights)
        bias[:] = task.to_logits(constant.clip(1e-4, 1 - 1e-4))
    return params
