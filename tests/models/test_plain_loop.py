"""With their default arguments, the bare modules learn in the plainest optax loop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from tabtree.models import dndf, lcn

PIXELS, DIGITS = load_digits(return_X_y=True)
X_TRAIN, X_TEST, Y_TRAIN, Y_TEST = train_test_split(np.float32(PIXELS / 16), DIGITS, random_state=0)


@pytest.mark.parametrize(
    ("network", "to_logits"),
    [(dndf.Forest(64, 10), jnp.log), (lcn.LCN(64, 10), jnp.asarray)],
    ids=["Forest", "LCN"],
)
def test_a_bare_module_learns_the_digits(network, to_logits):
    optimiser = optax.adam(0.01)

    def loss(variables, rows, digits):
        logits = to_logits(network.apply(variables, rows))
        return optax.softmax_cross_entropy_with_integer_labels(logits, digits).mean()

    @jax.jit
    def step(variables, state, rows, digits):
        updates, state = optimiser.update(jax.grad(loss)(variables, rows, digits), state)
        return optax.apply_updates(variables, updates), state

    variables = jax.jit(network.init)(jax.random.key(0), X_TRAIN[:1])
    assert list(variables) == ["params"]
    state = optimiser.init(variables)
    for batch in np.random.default_rng(0).integers(len(X_TRAIN), size=(400, 64)):
        variables, state = step(variables, state, X_TRAIN[batch], Y_TRAIN[batch])
    accuracy = np.mean(jax.jit(network.apply)(variables, X_TEST).argmax(axis=1) == Y_TEST)
    assert accuracy > 0.88
