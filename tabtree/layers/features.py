"""Turns a batch of encoded rows into a matrix, whichever encoder made the batch."""

import jax
import jax.numpy as jnp

from tabtree._utils.types import PyTree
from tabtree.data.encoding.layout import Layout


def numeric_features(inputs: PyTree, layout: Layout) -> jax.Array:
    """Returns the numeric columns, sparse values or pixels as float32 [rows, layout.n_numeric]."""
    if "pixels" in inputs:
        pixels = jnp.reshape(inputs["pixels"], (-1, layout.n_numeric))
        return pixels.astype(jnp.float32) / 255 if pixels.dtype == jnp.uint8 else pixels
    if "indices" in inputs:
        rows = jnp.arange(len(inputs["indices"]))[:, None]
        dense = jnp.zeros((len(rows), layout.n_numeric))
        return dense.at[rows, inputs["indices"]].add(inputs["values"])
    return jnp.asarray(inputs["numeric"])


def dense_features(inputs: PyTree, layout: Layout) -> jax.Array:
    """Returns a batch as one matrix: the numeric columns, then each categorical column one-hot.

    Args:
        inputs: Encoded rows of a table, a sparse matrix or images, such as `batch.inputs`.
        layout: The description of those rows, such as `problem.layout`.

    Returns:
        float32 [rows, layout.n_dense].
    """
    one_hot = [
        jax.nn.one_hot(inputs["categorical"][:, column], count)
        for column, count in enumerate(layout.cardinalities)
    ]
    return jnp.concatenate([numeric_features(inputs, layout), *one_hot], axis=1)
