import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree.models.dofen import DOFEN, initial_variables
from tests.helpers import assert_gradient_matches, assert_trees_close, jittered
from tests.models.dofen import plain

SMALL = {"n_numeric": 3, "n_outputs": 2, "m": 2, "depth": 3, "n_forests": 4, "hidden_size": 12}
VARIANTS = {
    "folded": {"cardinalities": (3, 5)},
    "unfolded": {"hidden_size": 6},
    "heads": {"n_heads": 3, "n_numeric": 0, "cardinalities": (4, 2)},
    "deep": {"cardinalities": (3,), "condition_layers": 2, "weight_layers": 3, "output_layers": 3},
    "shallow": {"weight_layers": 1, "output_layers": 1, "n_outputs": 1, "single_forest": True},
}


def build(**options):
    network = DOFEN(**SMALL | options)
    variables = initial_variables(network, 0)
    generator = np.random.default_rng(0)
    numeric = generator.normal(size=(5, network.n_numeric)).astype(np.float32) * 2
    categorical = generator.integers(0, network.cardinalities, (5, len(network.cardinalities)))
    return network, {**variables, "params": jittered(variables["params"], 1)}, numeric, categorical


def streams(seed):
    return {"forests": jax.random.key(seed), "dropout": jax.random.key(seed + 100)}


@pytest.mark.parametrize("options", VARIANTS.values(), ids=VARIANTS)
def test_values_and_gradients_equal_the_plain_statement(options):
    network, variables, *columns = build(**options)
    trees = variables["structure"]["trees"]

    def plain_logits(params, chosen):
        rows = zip(*columns, strict=True)
        weights = [plain.tree_weights(params, trees, network.cardinalities, *row) for row in rows]
        return np.array([plain.forest_logits(params, w, np.asarray(chosen)) for w in weights])

    expected = plain_logits(variables["params"], variables["structure"]["forests"]).mean(axis=1)
    np.testing.assert_allclose(jax.jit(network.apply)(variables, *columns), expected, atol=1e-4)

    def loss(params):
        return network.apply(
            {**variables, "params": params},
            *columns,
            lambda logits: jnp.sin(logits).sum(),
            method="training_loss",
            rngs=streams(0),
        )

    drawn = network.apply(variables, True, method="chosen_forests", rngs=streams(0))

    def plain_loss(params):
        return np.sin(plain_logits(params, drawn)).sum() / len(drawn)

    value, gradient = jax.jit(jax.value_and_grad(loss))(variables["params"])
    assert value == pytest.approx(plain_loss(variables["params"]), abs=1e-4)
    assert_gradient_matches(plain_loss, variables["params"], gradient, atol=2e-4)


def test_the_papers_sizes():
    variables = jax.eval_shape(DOFEN(10, 2).init, jax.random.key(0), jnp.zeros((1, 10)))
    assert variables["structure"]["trees"].shape == (160, 4)
    assert variables["structure"]["forests"].shape == (100, 48)
    assert variables["params"]["ensemble"]["embeddings"].shape == (160, 128)


def test_the_shuffle_uses_each_condition_once():
    trees = build()[1]["structure"]["trees"].ravel().tolist()
    assert sorted(trees) == list(range(18)) != trees


def test_forests_are_drawn_evenly_without_replacement():
    drawn = np.asarray(build(n_numeric=5, n_forests=3000)[1]["structure"]["forests"])
    assert (np.diff(np.sort(drawn), axis=1) > 0).all()
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / 3000, 0.4, atol=0.04)


@pytest.mark.parametrize(
    "options", [{"n_train_forests": 2}, {"dropout": 0.3, "single_forest": True}]
)
def test_training_is_random_and_prediction_is_not(options):
    network, variables, numeric, _ = build(**options)

    @jax.jit(static_argnums=1)
    def logits(seed, train):
        return network.apply(
            variables, numeric, None, train, method="forest_logits", rngs=streams(seed)
        )

    assert len(logits(0, True)) == options.get("n_train_forests", 1)
    assert not np.allclose(logits(0, True), logits(1, True))
    np.testing.assert_array_equal(logits(0, False), logits(1, False))


def test_the_module_works_under_vmap_and_grad():
    network, variables, numeric, _ = build()
    per_row = jax.jit(jax.vmap(jax.grad(lambda row: network.apply(variables, row[None]).sum())))
    together = jax.jit(jax.grad(lambda rows: network.apply(variables, rows).sum()))
    assert_trees_close(per_row(numeric), together(numeric), atol=1e-4, rtol=1e-3)


def test_a_wrong_width_is_refused():
    network, variables, numeric, _ = build()
    with pytest.raises(ValueError, match="Expected 3 numeric"):
        network.apply(variables, numeric[:, :1])
