import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree.data.encoding.layout import Layout
from tabtree.models.dndf import DNDF, Forest, objective
from tabtree.training.problem import Rows
from tabtree.training.tasks import Classification
from tests.helpers import assert_gradient_matches, jittered
from tests.models.dndf import plain

FOREST = Forest(
    n_features=5, n_classes=3, n_trees=2, depth=3, n_tree_features=4, joint_leaves=False
)


def random_case(seed, forest=FOREST, n_rows=20, scale=1.0):
    generator = np.random.default_rng(seed)
    rows = generator.normal(size=(n_rows, forest.n_features)).astype(np.float32)
    variables = forest.init(jax.random.key(seed), rows[:1])
    pi = generator.dirichlet(np.ones(forest.n_classes), (forest.n_trees, 2**forest.depth))
    variables |= {
        "params": jittered(variables["params"], seed, scale),
        "leaves": {"pi": np.float32(pi.mT)},
    }
    classes = generator.integers(forest.n_classes, size=n_rows).astype(np.int32)
    return variables, rows, classes, np.float32(generator.random(n_rows))


def updated(variables, rows, classes, weights, n_iterations=1, forest=FOREST):
    arguments = variables, rows, classes, weights, n_iterations
    _, changed = forest.apply(*arguments, method="update_leaves", mutable="leaves")
    return variables | jax.device_get(changed)


def plain_loss(variables, rows, classes, weights):
    likelihoods = plain.tree_probabilities(variables, rows)[:, np.arange(len(rows)), classes]
    return -np.log(likelihoods) @ weights  # [trees]


@pytest.mark.parametrize("seed", range(3))
def test_the_forest_equals_the_papers_equations(seed):
    variables, rows, *labels = random_case(seed)
    expected = plain.tree_probabilities(variables, rows).mean(axis=0)
    np.testing.assert_allclose(FOREST.apply(variables, rows), expected, atol=1e-6)

    def loss(params):
        return FOREST.apply({**variables, "params": params}, rows, *labels, method="loss")

    def reference(params):
        return plain_loss({**variables, "params": params}, rows, *labels).mean()

    value, gradient = jax.value_and_grad(loss)(variables["params"])
    assert value == pytest.approx(reference(variables["params"]), rel=1e-5)
    assert_gradient_matches(reference, variables["params"], gradient)


@pytest.mark.parametrize("scale", [0.1, 3, 1000])
def test_leaf_probabilities_sum_to_one(scale):
    gates = nn.sigmoid(scale * np.random.default_rng(0).normal(size=(1, 9, 63)))
    reach = np.asarray(FOREST.reach(gates))[0].T
    assert reach.min() >= 0
    np.testing.assert_allclose(reach.sum(axis=0), 1, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_autodiff_equals_the_closed_form_gradient(seed):
    generator = np.random.default_rng(seed)
    scores, values = 2 * generator.normal(size=15), generator.random(16)

    def loss(scores):
        return -jnp.log(FOREST.reach(nn.sigmoid(scores)[None, None]) @ values)[0, 0]

    np.testing.assert_allclose(
        jax.grad(loss)(scores), plain.score_gradient(scores, values), atol=1e-6
    )


def test_the_leaf_update_on_a_worked_example():
    # Class 0 goes left with the probability 3/4, and class 1 with 1/2. From uniform leaves, the
    # left leaf counts (3/4, 1/2) and the right one (1/4, 1/2).
    # Then P = 3/4·3/5 + 1/4·1/3 = 8/15 for the first row, and 1/2·2/5 + 1/2·2/3 = 8/15 for the
    # second, so the left leaf counts (9/20, 1/5) and the right one (1/12, 1/3).
    stump, rows = Forest(1, 2, n_trees=1, depth=1), np.float32([[np.log(3)], [0]])
    variables = stump.init(jax.random.key(0), rows)
    variables["params"]["kernel"] = np.ones((1, 1, 1), np.float32)
    once, twice = (
        updated(variables, rows, np.arange(2), None, n, stump)["leaves"]["pi"][0].T for n in (1, 2)
    )
    np.testing.assert_allclose(once, [[3 / 5, 2 / 5], [1 / 3, 2 / 3]], rtol=1e-6)
    np.testing.assert_allclose(twice, [[9 / 13, 4 / 13], [1 / 5, 4 / 5]], rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_leaf_update_is_the_papers_and_never_raises_the_loss(seed):
    variables, *data = random_case(seed, scale=1 + seed)
    for _ in range(4):
        after = updated(variables, *data)
        expected = plain.leaf_update(variables, *data)
        np.testing.assert_allclose(after["leaves"]["pi"], expected, atol=2e-3)
        assert (plain_loss(after, *data) <= plain_loss(variables, *data) + 1e-5).all()
        variables = after


@pytest.mark.parametrize("fast", ["0", "1"], ids=["plain", "fast"])
@pytest.mark.parametrize("way", ["on the device", "features kept", "streamed"])
def test_the_loops_leaf_update_is_the_forests_own(fast, way, monkeypatch):
    monkeypatch.setenv("TABTREE_FAST", fast)
    variables, rows, *labels = random_case(0, n_rows=300)
    network = objective.with_twins(DNDF(None, FOREST))
    loss = objective.TreeLoss(network, Classification(3), Layout(5), leaf_iterations=3)
    nested = {name: {"forest": group} for name, group in variables.items()}
    nested["gate_histograms"] = {"shares": np.zeros((1, objective.N_GATE_BINS), np.float32)}
    train = Rows({"numeric": rows}, *labels)
    if way == "on the device":
        actual = jax.jit(loss.start_epoch)(nested, train, loss.start_epoch_rows(train), 1)
    else:
        monkeypatch.setattr(objective, "_MAX_KEPT_VALUES", 0 if way == "streamed" else 2**26)
        actual = loss.before_epoch(nested, train, 1)
    expected = updated(variables, rows, *labels, 3)["leaves"]["pi"]
    np.testing.assert_allclose(actual["leaves"]["forest"]["pi"], expected, atol=1e-5)
    assert actual["gate_histograms"]["shares"].sum() == pytest.approx(1)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "compiled"])
def test_differentiating_uniform_leaves_warns_until_they_are_updated(transform):
    _, rows, classes, _ = random_case(0)
    network = DNDF(nn.Dense(5), FOREST)
    variables = network.init(jax.random.key(0), rows)

    @transform
    def slope(variables):
        def loss(params):
            return -jnp.log(network.apply(variables | {"params": params}, rows))[:, 0].mean()

        return jnp.abs(jax.grad(loss)(variables["params"])["backbone"]["kernel"]).max()

    with pytest.warns(UserWarning, match="update_leaves.*joint_leaves"):
        flat, _ = slope(variables), jax.effects_barrier()
    assert flat < 1e-6
    _, changed = network.apply(variables, rows, classes, method="update_leaves", mutable="leaves")
    assert slope(variables | changed) > 1e-3


def test_updated_leaves_take_the_place_of_the_default_parameters():
    _, rows, classes, _ = random_case(0)
    outputs = []
    for forest in (FOREST, FOREST.clone(joint_leaves=True)):
        variables = updated(forest.init(jax.random.key(0), rows), rows, classes, None, 3, forest)
        outputs.append(forest.apply(variables, rows))
    assert np.ptp(outputs[0]) > 0.1
    np.testing.assert_allclose(*outputs, atol=1e-6)


def test_with_no_drawn_columns_each_tree_reads_all_of_its_part():
    forest = Forest(n_features=4, n_classes=2, n_trees=4, depth=2, n_heads=2)
    trees, _ = forest.init_with_output(jax.random.key(0), method="trees")
    assert trees.columns.tolist() == [[0, 1], [2, 3], [0, 1], [2, 3]]


def test_depth_15_with_saturated_gates_and_unreached_leaves():
    forest = Forest(n_features=2, n_classes=3, n_trees=1, depth=15, joint_leaves=False)
    variables, rows, classes, weights = random_case(0, forest, n_rows=6, scale=1e4)
    after = updated(variables, rows, classes, weights, 2, forest)
    changed = (after["leaves"]["pi"] != variables["leaves"]["pi"]).any(axis=1)
    assert 1 <= changed.sum() <= 6

    def loss(params):  # with classes that those leaves have never seen
        wrong = (classes + 1) % 3
        return forest.apply({**after, "params": params}, rows, wrong, weights, method="loss")

    actual = jax.jit(jax.value_and_grad(loss))(after["params"])
    assert all(np.isfinite(array).all() for array in jax.tree.leaves(actual))
    np.testing.assert_allclose(jax.jit(forest.apply)(after, rows).sum(axis=1), 1, atol=1e-5)


def test_hard_routing_is_the_limit_of_sharp_gates():
    variables, rows, *_ = random_case(0)
    leaves, probabilities = FOREST.apply(variables, rows, method="hard")
    sharp = {**variables, "params": jax.tree.map(lambda p: 1e5 * p, variables["params"])}
    np.testing.assert_allclose(probabilities, FOREST.apply(sharp, rows), atol=1e-5)
    expected = [[plain.tree_reach(sharp, tree, row).argmax() for tree in (0, 1)] for row in rows]
    np.testing.assert_array_equal(leaves, expected)
