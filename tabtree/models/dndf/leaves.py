"""The leaf update of `network.py`, over more rows than a device could route at once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.models.dndf.network import Forest, leaf_counts, normalised
from tabtree.training import devices
from tabtree.training.batches import gather, with_loss_weights
from tabtree.training.problem import Rows, Variables

_CHUNK_ROWS = 256
_KEPT_VALUES = 2**26  # of the features, between iterations: 256 MiB


def update_leaves(
    forest: Forest,
    variables: Variables,
    features_of: Callable[[Any], jax.Array],
    rows: Rows,
    n_iterations: int,
) -> jax.Array:
    """The new π. `features_of` maps some inputs to [rows, features].

    If the features are few they are computed once. Otherwise every iteration streams the rows.
    """
    inputs, classes, weights = with_loss_weights(rows)
    places = np.arange(-(-len(classes) // _CHUNK_ROWS) * _CHUNK_ROWS).reshape(-1, _CHUNK_ROWS)
    places, real = places % len(classes), places < len(classes)
    n_kept = max(1, _KEPT_VALUES // (_CHUNK_ROWS * forest.n_features))

    def groups() -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(places), n_kept):
            own = places[start : start + n_kept]
            features = jnp.stack([features_of(gather(inputs, chunk)) for chunk in own])
            yield features, classes[own], np.asarray(weights)[own] * real[start : start + n_kept]

    kept = list(groups()) if len(places) <= n_kept else None
    leaves = variables["leaves"]["pi"]
    for _ in range(n_iterations):
        counts = sum(_counts(forest, variables, leaves, group) for group in kept or groups())
        leaves = _normalised(counts, leaves)
    return leaves


_normalised = jax.jit(normalised)


@partial(jax.jit, static_argnums=0)
def _counts(forest: Forest, variables: Variables, leaves: jax.Array, chunks: tuple) -> jax.Array:
    def add(counts: jax.Array, chunk: tuple) -> tuple[jax.Array, None]:
        features, classes, weights = devices.split_rows(chunk)
        reach: Any = forest.apply(variables, method=lambda own: own.reach(own.gates(features)))
        return counts + leaf_counts(leaves, reach, classes, weights), None

    return devices.replicate(jax.lax.scan(add, jnp.zeros_like(leaves), chunks)[0])
