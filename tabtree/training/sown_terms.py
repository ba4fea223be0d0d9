"""Adds what networks sow into "losses" to an objective's loss, and gathers their "metrics"."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util

from tabtree._utils.types import PyTree
from tabtree.errors import InputError
from tabtree.layers.sowing import SOWN_COLLECTIONS, at_progress, without_sown
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables
from tabtree.training.tracking import Record

Scalars = dict[str, jax.Array]
_Sown = dict[tuple[str, ...], PyTree]  # by (collection, *the module's path, name)


def total_loss(
    objective: Objective, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
) -> tuple[jax.Array, tuple[Variables, Scalars]]:
    """Returns the objective's loss plus all sown losses, in the form that `has_aux` takes.

    Args:
        objective: The model's loss.
        variables: The network's variables.
        batch: The rows of this step.
        key: The step's random key.
        progress: What `training_progress()` gives the network.

    Returns:
        `(loss, (changed, logged))`. `changed` holds the collections that the step changed, such as
        batch statistics. `logged` holds a scalar for each sown name: the sum of a loss's values,
        under "losses/NAME", or the mean of a metric's, under "NAME".
    """
    with at_progress(progress), _catching_sown() as caught:
        loss, changed = objective.loss(variables, batch, key, progress)
    returned = {name: changed[name] for name in SOWN_COLLECTIONS if name in changed}

    sown: dict[tuple[str, str], list[jax.Array]] = defaultdict(list)
    for path, values in [*traverse_util.flatten_dict(returned).items(), *caught.items()]:
        collection, name = path[0], path[-1]
        sown[collection, name] += [_as_vector(name, value) for value in jax.tree.leaves(values)]

    logged: Scalars = {}
    for (collection, name), vectors in sown.items():
        if collection == "losses":
            logged[f"losses/{name}"] = term = jnp.concatenate(vectors).sum()
            loss = loss + term
        elif _is_logged_by_loop(name):
            raise InputError(f"The sown metric {name!r} has a name that the loop logs. Rename it.")
        else:
            logged[name] = jnp.concatenate(vectors).mean()
    return loss, (without_sown(changed), logged)


def sown_values(record: Record) -> Record:
    """Returns the entries of an epoch's record that the network sowed."""
    return {name: value for name, value in record.items() if not _is_logged_by_loop(name)}


def _is_logged_by_loop(name: str) -> bool:
    return name in ("epoch", "learning_rate", "train_loss") or name.startswith("validation_")


@contextlib.contextmanager
def _catching_sown() -> Iterator[_Sown]:
    """Yields what modules sow within the block and Flax would drop.

    Flax keeps a sown value only if `apply` was told that its collection is mutable, and otherwise
    drops it in silence. An objective that was written without a thought of sowing does not say so.
    """
    caught: _Sown = {}

    def sow(
        module: nn.Module,
        col: str,
        name: str,
        value: PyTree,
        reduce_fn: Callable = lambda earlier, new: (*earlier, new),
        init_fn: Callable = tuple,
    ) -> bool:
        if col not in SOWN_COLLECTIONS or module.is_mutable_collection(col):
            return type(module).sow(module, col, name, value, reduce_fn, init_fn)
        path = (col, *module.path, name)
        caught[path] = reduce_fn(caught[path] if path in caught else init_fn(), value)
        return True

    def intercept(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        # `sow` itself cannot be intercepted. A bound module is a copy, made for this one `apply`.
        if context.module.scope is not None:
            object.__setattr__(context.module, "sow", partial(sow, context.module))
        return method(*args, **kwargs)

    with nn.intercept_methods(intercept):
        yield caught


def _as_vector(name: str, value: jax.Array) -> jax.Array:
    try:
        return jax.lax.reshape(jnp.asarray(value, jnp.float32)[None], (jnp.size(value),))
    except jax.errors.UnexpectedTracerError as error:
        raise InputError(
            f"{name!r} is sown inside a transformation, such as vmap or scan, that does not hand "
            "it out. List 'losses' and 'metrics' in the `variable_axes` of `nn.vmap` or `nn.scan`. "
            "An `Objective` of your own must also pass `mutable=toolkit.MUTABLE_IN_TRAINING` to "
            "`apply`, and return those collections."
        ) from error
