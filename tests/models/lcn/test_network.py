import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree.layers.initialisers import initialise
from tabtree.models import lcn
from tabtree.models.lcn import network as source
from tests.helpers import assert_gradient_matches, assert_trees_close, jittered
from tests.models.lcn import plain

X = np.random.default_rng(0).normal(size=(7, 6)).astype(np.float32) * (np.arange(6) % 3 > 0)
SPARSE = lcn.SparseRows(np.tile([5, 1, 2, 4, 0], (7, 1)), X[:, [5, 1, 2, 4, 0]])


def build(cls=lcn.LCN, **options):
    network = cls(6, 3, depth=5, **options)
    return network, jittered(initialise(network, 0, X)["params"], 1)


@pytest.mark.parametrize(("smooth", "slope"), [(False, 0.0), (False, 0.2), (True, 0.0)])
def test_the_scan_equals_jax_jacobian(smooth, slope):
    network, params = build(smooth=smooth, negative_slope=slope)

    def activations(x):
        a = jnp.zeros(0)
        for i in range(5):
            z = params["kernel"][:, i] @ x + params["lateral"][i, :i] @ a + params["bias"][i]
            a = jnp.append(a, jax.nn.softplus(z) if smooth else jax.nn.leaky_relu(z, slope))
        return a

    expected = jax.jit(jax.vmap(jax.jacobian(activations)))(X)
    for inputs in (X, SPARSE):
        actual = jax.jit(lcn.jacobian, static_argnums=0)(network, {"params": params}, inputs)
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "train", "hardness", "inputs"),
    [
        ({}, False, 1.0, X),
        ({"negative_slope": 0.1, "head_layers": 2, "head_width": 4}, True, 0.4, SPARSE),
        ({"smooth": True}, False, 0.0, SPARSE),
    ],
    ids=["hard", "annealing", "smooth"],
)
def test_the_factored_form_equals_the_plain_one(options, train, hardness, inputs):
    network, params = build(**options)

    def plain_outputs(params):
        return np.array(
            [plain.lcn(params, x, hardness=hardness, slope=network.negative_slope) for x in X]
        )

    def loss(params):
        outputs = network.apply({"params": params}, inputs, train, hardness)
        return jnp.sin(outputs).sum(), outputs

    gradient, outputs = jax.jit(jax.grad(loss, has_aux=True))(params)
    np.testing.assert_allclose(outputs, plain_outputs(params), atol=1e-5)
    assert_gradient_matches(lambda p: np.sin(plain_outputs(p)).sum(), params, gradient)


def test_by_default_the_output_is_the_trees_and_gradients_pass_the_steps_as_sigmoids():
    network, params = build(negative_slope=0.1)

    def plain_outputs(moved):
        """Each step keeps its value at `params`, and moves as its sigmoid does."""
        return np.array([plain.lcn(moved, x, slope=0.1, steps_from=params) for x in X])

    def loss(params):
        outputs = network.apply({"params": params}, X)
        return jnp.sin(outputs).sum(), outputs

    gradient, outputs = jax.jit(jax.grad(loss, has_aux=True))(params)
    np.testing.assert_allclose(outputs, [plain.lcn(params, x, slope=0.1) for x in X], atol=1e-5)
    assert_gradient_matches(lambda p: np.sin(plain_outputs(p)).sum(), params, gradient)


def test_the_lln_equals_the_plain_one():
    network, params = build(lcn.LLN)
    actual = jax.jit(network.apply)({"params": params}, SPARSE)
    np.testing.assert_allclose(actual, [plain.lln(params, x) for x in X], atol=1e-5)


def test_dropconnect_masks_each_rows_pre_activations_and_not_the_jacobian(monkeypatch):
    mask = 2.0 * np.random.default_rng(0).integers(0, 2, 7 * 6 * 5 + 5 * 5 * 7)

    def drop_mask(key, shape, rate, first=0):
        return jnp.asarray(mask[first : first + np.prod(shape)].reshape(shape))

    monkeypatch.setattr(source, "drop_mask", drop_mask)
    network, params = build(dropconnect=0.5)
    actual = network.apply({"params": params}, X, True, 0.5, rngs={"dropout": jax.random.key(0)})
    masks = mask[:210].reshape(7, 6, 5), mask[210:].reshape(5, 5, 7).transpose(2, 0, 1)
    expected = [
        plain.lcn(params, x, hardness=0.5, input_mask=input_mask, lateral_mask=lateral)
        for x, input_mask, lateral in zip(X, *masks, strict=True)
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_gradients_stay_finite_at_large_pre_activations():
    network, params = build()
    gradient = jax.jit(jax.grad(lambda p: network.apply({"params": p}, X * 1e6, True, 0.5).sum()))(
        params
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


@pytest.mark.parametrize("seed", range(3))
def test_the_output_is_constant_within_a_region(seed):
    network, params = build(head_layers=1, head_width=4)
    variables = {"params": jittered(params, seed)}
    rows = np.random.default_rng(seed).normal(size=(256, 6)).astype(np.float32) * 100
    outputs = np.asarray(network.apply(variables, rows))
    patterns = network.apply(variables, rows, method="pattern")
    _, first, region = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
    assert 4 < len(first) <= 32
    assert_trees_close(outputs, outputs[first][region], atol=1e-6)
