import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabtree.errors import InputError
from tabtree.models import sbn
from tabtree.models.sbn.teacher import leaf_limits
from tests.helpers import assert_gradient_matches, assert_trees_close, jittered
from tests.models.sbn import plain

#                 x0 ≤ 0.5                8 rows: 4 a, 2 b, 2 c
#                /        \
#          leaf: 3 a     x2 ≤ 0.5         5 rows: 1 a, 2 b, 2 c
#                       /        \
#                 leaf: 2 b     x0 ≤ 1.5  3 rows: 1 a, 2 c
ROWS = np.array(
    [[0, 0, 0]] * 2 + [[0, 0, 1], [1, 0, 0], [2, 0, 0], [1, 0, 1], [1, 0, 1], [2, 0, 1]]
)
LABELS = list("aaabbcca")
X = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float32)


def test_a_small_tree_gives_the_matrices_worked_out_on_paper():
    tree = DecisionTreeClassifier(random_state=0).fit(ROWS, LABELS)
    assert tree.tree_.feature[tree.tree_.feature >= 0].tolist() == [0, 2, 0]
    start = sbn.from_ensemble(tree)
    w1 = np.zeros(9)
    w1[start.w1_cells] = start.w1
    # The paths are (x0), (x0, x2) and (x0, x2, x0): x0 occurs four times, and x2 twice.
    assert w1.reshape(3, 3).tolist() == [[1, 0, 0], [1, 0, 0.5], [1, 0, 0.5]]
    np.testing.assert_allclose(start.w2.T, np.array([[4, 2, 2], [1, 2, 2], [1, 0, 2]]) / 8)


def test_a_node_with_no_leaf_child_is_no_branch():
    tree = DecisionTreeClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], list("abcd"))
    assert sbn.from_ensemble(tree).w2.sum(axis=0).tolist() == [0.5, 0.5]


def test_a_tree_with_no_split_adds_nothing():
    forest = ExtraTreesClassifier(2, random_state=0).fit(ROWS, LABELS)
    stump, alone = (
        DecisionTreeClassifier().fit(0 * ROWS, LABELS),
        sbn.from_ensemble(forest.estimators_[1]),
    )
    forest.estimators_[0] = stump
    assert_trees_close(sbn.from_ensemble(forest), alone)
    with pytest.raises(InputError, match="No tree of the teacher has a split"):
        sbn.from_ensemble(stump)


@pytest.mark.parametrize(
    "teacher",
    [
        ExtraTreesClassifier(),
        DecisionTreeRegressor().fit(ROWS, range(8)),
        BaggingClassifier(n_estimators=2).fit(ROWS, LABELS),
        GradientBoostingClassifier(n_estimators=2).fit(ROWS, LABELS),
    ],
)
def test_other_teachers_are_refused(teacher):
    with pytest.raises(InputError, match="must be a fitted scikit-learn forest"):
        sbn.from_ensemble(teacher)


def test_the_teachers_leaf_limits_cycle_as_in_the_paper():
    assert leaf_limits(18, 4) == [16, 64, 256, 1024] * 2 + [16]
    assert leaf_limits(32, 2) == [16, 64, 256, 1024] * 2


def build():
    start = sbn.from_ensemble(ExtraTreesClassifier(2, random_state=0).fit(X, np.arange(12) % 3))
    network = sbn.SBN(5, start.w2.shape[1], 3, train_w2=True)
    variables = jax.jit(network.init)(jax.random.key(0), X, start=start)
    statistics = jax.tree.map(np.abs, jittered(variables["batch_stats"], 1))
    return network, {
        **variables,
        "params": jittered(variables["params"], 0),
        "batch_stats": statistics,
    }


def test_prediction_equals_the_plain_statement():
    network, variables = build()
    expected, _ = plain.forward(variables, X, train=False)
    np.testing.assert_allclose(jax.jit(network.apply)(variables, X), expected, atol=1e-5)


@pytest.mark.parametrize(("n_real", "n_rows"), [(9, 12), (4, 5)], ids=["covariance", "wide"])
def test_training_equals_the_plain_statement_and_ignores_padding(n_real, n_rows):
    network, variables = build()
    padded, real = np.vstack([X[:n_real], 1e3 * X[n_real:n_rows]]), np.arange(n_rows) < n_real

    def loss(params):
        logits, changed = network.apply(
            {**variables, "params": params}, padded, True, real, mutable="batch_stats"
        )
        return jnp.sin(logits[:n_real]).sum(), (logits[:n_real], changed["batch_stats"])

    def plain_loss(params):
        return np.sin(plain.forward({**variables, "params": params}, X[:n_real], True)[0]).sum()

    gradient, actual = jax.jit(jax.grad(loss, has_aux=True))(variables["params"])
    assert_trees_close(actual, plain.forward(variables, X[:n_real], True), atol=2e-4)
    assert_gradient_matches(plain_loss, variables["params"], gradient, rtol=1e-2, atol=1e-3)


def test_the_module_stands_alone_with_no_teacher():
    network = sbn.SBN(5, 7, 3)
    variables = jax.jit(network.init)(jax.random.key(0), X)
    by_row = jax.jit(jax.vmap(lambda row: network.apply(variables, row[None])[0]))(X)
    np.testing.assert_allclose(by_row, plain.forward(variables, X, False)[0], atol=1e-5)
