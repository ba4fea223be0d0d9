"""The conversions, and the paper's theorems, on random networks and trees."""

import itertools

import jax
import numpy as np
import pytest

from tabtree.errors import InputError
from tabtree.layers.initialisers import initialise
from tabtree.models import lcn
from tests.helpers import jittered

ROWS = np.random.default_rng(0).normal(size=(400, 8)).astype(np.float32) * 3
NETWORKS = {
    "linear head": lcn.LCN(8, 2, depth=5),
    "leaky, MLP head": lcn.LCN(8, 2, depth=4, negative_slope=0.2, head_layers=1, head_width=5),
    "canonical": lcn.CanonicalLCN(8, 2, widths=(2, 1, 3)),
}
SMALL = {
    "weights": [[1, -2], [0, 0.5]],
    "biases": [-1, 0],
    "children": [[-1, 1], [-2, -3]],
    "values": [[10], [20], [30]],
    "feature_names": ["age", "$a_$"],
    "output_names": ["price"],
}


def random_variables(network, seed):
    variables = initialise(network, 0, ROWS[:1])
    return {**variables, "params": jittered(variables["params"], seed)}


def outputs(network, variables, rows=ROWS):
    return jax.jit(network.apply)(variables, rows)


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
@pytest.mark.parametrize("seed", range(2))
def test_theorem_3_a_network_is_a_tree(network, seed):
    variables = random_variables(network, seed)
    for rows in (None, ROWS):
        tree = lcn.network_to_tree(network, variables, rows)
        np.testing.assert_allclose(tree.predict(ROWS), outputs(network, variables), atol=1e-5)
    assert len(tree.values) == len(np.unique(tree.apply(ROWS)))


def test_a_deep_tree_is_built_only_where_rows_go():
    network = lcn.LCN(8, 1, depth=40)
    variables = random_variables(network, 0)
    with pytest.raises(InputError, match="Give the rows"):
        lcn.network_to_tree(network, variables)
    tree = lcn.ObliqueTree.from_json(lcn.network_to_tree(network, variables, ROWS[:9]).to_json())
    assert len(tree.biases) < 9 * 40
    np.testing.assert_allclose(tree.predict(ROWS[:9]), outputs(network, variables, ROWS[:9]), 1e-3)
    with pytest.raises(InputError, match="not expanded"):
        tree.predict(ROWS)


@pytest.mark.parametrize("seed", range(3))
def test_theorem_2_a_tree_is_a_network(seed):
    generator, n_nodes = np.random.default_rng(seed), 40
    children, free = np.zeros((n_nodes, 2), int), [(0, 0), (0, 1)]
    for node in range(1, n_nodes):  # an unbalanced tree
        children[free.pop(generator.integers(len(free)))] = node
        free += [(node, 0), (node, 1)]
    for leaf, slot in enumerate(free):
        children[slot] = ~leaf
    weights, biases, values = (generator.normal(size=s) for s in [(n_nodes, 8), n_nodes, (41, 2)])
    tree = lcn.ObliqueTree(weights, biases, children, values)

    def descend(x, child=0):
        return (
            values[~child]
            if child < 0
            else descend(x, children[child, int(weights[child] @ x + biases[child] >= 0)])
        )

    expected = [descend(x) for x in ROWS]
    np.testing.assert_array_equal(tree.predict(ROWS), expected)
    np.testing.assert_allclose(outputs(*lcn.tree_to_network(tree)), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_lemma_6_and_proposition_7_weights_differ_by_the_nodes_where_paths_part(seed):
    network = NETWORKS["linear head"]
    tree = lcn.network_to_tree(network, random_variables(network, seed))
    omega = {tuple(s for _, s in route): tree.weights[c] for c, route in tree.walk() if c >= 0}
    for path, other in itertools.combinations([p for p in omega if len(p) == 4], 2):
        # One differing turn is the lemma; several are the proposition.
        span = np.array([omega[path[:j]] for j in range(4) if path[j] != other[j]]).T
        difference = omega[path] - omega[other]
        assert np.abs(difference).max() > 1e-6
        np.testing.assert_allclose(
            span @ np.linalg.lstsq(span, difference)[0], difference, atol=1e-9
        )


def test_theorem_8_a_standard_network_is_a_canonical_one():
    network = NETWORKS["leaky, MLP head"]
    variables = random_variables(network, 0)
    actual = outputs(*lcn.to_canonical(network, variables))
    np.testing.assert_allclose(actual, outputs(network, variables), atol=1e-5)


def test_theorem_8_a_head_on_the_jacobian_can_match_any_table():
    standard = lcn.LCN(8, 2, depth=3, head_layers=1, head_width=64)
    params = random_variables(standard, 0)["params"]
    canonical, variables = lcn.to_canonical(standard, {"params": params})
    variables["params"]["table"] = table = np.random.default_rng(0).normal(size=(8, 2))

    def with_last_layer(kernel):
        return {
            "params": {**params, "head_0": {"kernel": kernel, "bias": np.zeros(kernel.shape[1])}}
        }

    patterns = variables["structure"]["patterns"] > 0
    hidden = standard.clone(n_outputs=64).apply(
        with_last_layer(np.eye(64)), patterns, method="lookup"
    )
    solved = with_last_layer(np.linalg.lstsq(np.asarray(hidden), table)[0])
    np.testing.assert_allclose(outputs(standard, solved), outputs(canonical, variables), atol=1e-3)


@pytest.mark.parametrize("network", [lcn.LCN(8, 2, smooth=True), lcn.LLN(8, 2)])
def test_the_other_variants_are_not_trees(network):
    with pytest.raises(InputError, match="Only the 'lcn' variant"):
        lcn.network_to_tree(network, {})


def test_rules_paths_and_the_figure(tmp_path):
    tree = lcn.ObliqueTree.from_json(lcn.ObliqueTree(**SMALL).to_json())
    assert str(tree).splitlines() == [
        "if -2·$a_$ + 1·age ≥ 1:",
        "  if 0.5·$a_$ ≥ 0:",
        "    price = 30",
        "  else:",
        "    price = 20",
        "else:",
        "  price = 10",
    ]
    assert tree.path([[0, 0], [3, -1]], row=1, max_terms=1).splitlines() == [
        "yes  1·age + (1 more) ≥ 1   (the sum is 5)",
        "no   0.5·$a_$ ≥ 0   (the sum is -0.5)",
        "→ price = 20",
    ]
    figure = tree.draw()
    figure.savefig(tmp_path / "tree.png")  # would fail if the name were read as mathematics
    assert "price = 30" in [text.get_text() for text in figure.axes[0].texts]


@pytest.mark.parametrize("children", [[[-1, 1], [-2, 0]], [[-1, -2], [1, -3]], [[-1, 1], [-2, -9]]])
def test_a_malformed_tree_is_refused(children):
    with pytest.raises(InputError, match="hang from the root"):
        lcn.ObliqueTree(**SMALL | {"children": children})
