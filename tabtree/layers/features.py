"""Views of a batch of encoded rows, whichever encoder made it."""

from typing import Any

import jax
import jax.numpy as jnp

from tabtree.data.encoding.layout import Layout


def numeric_features(inputs: dict[str, Any], layout: Layout) -> jax.Array:
    """float32 [rows, layout.n_numeric]."""
    if "pixels" in inputs:
        pixels = jnp.reshape(inputs["pixels"], (-1, layout.n_numeric))
        return pixels.astype(jnp.float32) / 255 if pixels.dtype == jnp.uint8 else pixels
    if "indices" in inputs:
        rows = jnp.arange(len(inputs["indices"]))[:, None]
        dense = jnp.zeros((len(rows), layout.n_numeric))
        return dense.at[rows, inputs["indices"]].add(inputs["values"])
    return jnp.asarray(inputs["numeric"])


def dense_features(inputs: dict[str, Any], layout: Layout) -> jax.Array:
    """float32 [rows, layout.n_dense]: the numeric columns, then each category one-hot."""
    one_hot = [
        jax.nn.one_hot(inputs["categorical"][:, column], count)
        for column, count in enumerate(layout.cardinalities)
    ]
    return jnp.concatenate([numeric_features(inputs, layout), *one_hot], axis=1)
