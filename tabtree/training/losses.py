"""The loss and the output function of each task."""

import jax
import jax.numpy as jnp
import optax

from tabtree.data.encoding.layout import Task


def weighted_loss(
    task: Task, logits: jax.Array, targets: jax.Array, weights: jax.Array
) -> jax.Array:
    """Σ weights × loss over logits [rows, outputs]: cross-entropy, or the squared error."""
    if task.kind == "classification":
        # A one-hot product, because the gradient of a gather is a slow scatter.
        losses = optax.softmax_cross_entropy(logits, jax.nn.one_hot(targets, task.n_outputs))
    elif task.kind == "multilabel":
        losses = optax.sigmoid_binary_cross_entropy(logits, targets)
    else:
        losses = jnp.square(logits - targets)
    return jnp.sum(weights * losses)


def to_outputs(task: Task, logits: jax.Array) -> jax.Array:
    if task.kind == "classification":
        return jax.nn.softmax(logits)
    return jax.nn.sigmoid(logits) if task.kind == "multilabel" else logits
