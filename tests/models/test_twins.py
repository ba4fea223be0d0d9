"""Each `fast.py` equals its `network.py`, and stands in only for exactly that network."""

import ast
import importlib

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree._utils.digests import code_digest
from tabtree.layers import blocks
from tabtree.layers.initialisers import initialise
from tabtree.models import dndf, dofen, grove, lcn, sbn
from tabtree.models.grove.fast_thresholds import Cuts, weighted_sum
from tests.helpers import assert_trees_close, jittered

TWINS = {
    name: importlib.import_module(f"tabtree.models.{name}.fast").TWINS
    for name in ("dofen", "grove", "lcn", "sbn", "dndf")
}
GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(6, 3)).astype(np.float32)
CODES, CLASSES = GENERATOR.integers(3, size=(6, 2)), np.arange(6, dtype=np.int32) % 2
IMAGES = GENERATOR.normal(size=(2, 17, 18, 2)).astype(np.float32)
SPARSE = lcn.SparseRows(np.tile([2, 0], (6, 1)), X[:, :2])
STREAMS = {"forests": jax.random.key(1), "dropout": jax.random.key(2)}


def small_dofen(**options):
    sizes = {"m": 2, "depth": 3, "n_forests": 4, "hidden_size": 12, "cardinalities": (3, 4)}
    return dofen.DOFEN(3, 2, **sizes | options), (X, CODES)


def small_grove(**options):
    sizes = {"n_trees": 8, "depth": 3, "hidden_size": 12, "cardinalities": (3, 4)}
    return grove.Grove(3, 2, **sizes | options), (X, CODES)


def of_dofen(network, *columns):
    return network(*columns), network.training_loss(*columns, lambda logits: jnp.sin(logits).mean())


def of_lcn(network, inputs):
    annealing = {"hardness": 0.4} if isinstance(network, lcn.LCN) else {}
    return network(inputs), network(inputs, True, **annealing), network.embed(inputs)


def of_sbn(network, rows):
    return network(rows), network(rows, True, np.arange(len(rows)) > 0)[1:]


def of_forest(forest, rows):
    return forest(rows), forest.loss(rows, CLASSES, np.abs(X[:, 0])), forest.hard(rows)[1]


PAPERS_CONDITIONS = {"own_thresholds": False, "oblique": False, "n_trees": None}
CASES = {
    "dofen folded": (*small_dofen(), of_dofen),
    "dofen numbers alone": (small_dofen(cardinalities=())[0], (X, None), of_dofen),
    "dofen heads": (*small_dofen(n_heads=2, condition_layers=2, output_layers=3), of_dofen),
    "dofen dropout": (*small_dofen(dropout=0.3, hidden_size=6), of_dofen),
    "grove": (*small_grove(), of_dofen),
    "grove with heads": (*small_grove(n_heads=2), of_dofen),
    "grove on single columns": (*small_grove(oblique=False, disjoint_forests=False), of_dofen),
    "grove with Δ2": (*small_grove(weight_layers=2, dropout=0.3), of_dofen),
    "grove with Δ1": (*small_grove(**PAPERS_CONDITIONS, m=4, n_heads=2), of_dofen),
    "lcn": (lcn.LCN(3, 2, 4, 0.3, 0.1, head_layers=1, head_width=4), (X,), of_lcn),
    "lcn smooth": (lcn.LCN(3, 2, 4, 0.3, smooth=True), (SPARSE,), of_lcn),
    "lcn with no noise": (lcn.LCN(3, 2, 4), (SPARSE,), of_lcn),
    "lcn lln": (lcn.LLN(3, 2, 4, 0.3), (X,), of_lcn),
    "sbn": (sbn.SBN(3, 5, 2, train_w2=True), (X,), of_sbn),
    "sbn wide": (sbn.SBN(6, 5, 2), (np.hstack([X, X**2])[:5],), of_sbn),
    "sbn gathered": (sbn.SBN(3, 5, 2), (X,), of_sbn),
    "sbn gathered, frozen": (sbn.SBN(3, 5, 2, train_w1=False), (X,), of_sbn),
    "dndf": (dndf.Forest(3, 2, 4, 3, 2, joint_leaves=False, check_leaves=False), (X,), of_forest),
    "dndf joint": (dndf.Forest(3, 2, 2, 3, joint_leaves=True), (X,), of_forest),
    "dndf lenet": (dndf.LeNet((3, 4), 5), (IMAGES,), lambda net, images: net(images, True)),
}


def variables_of(network, inputs):
    variables = initialise(network, 0, *inputs)
    variables["params"] = jittered(variables["params"], 1)
    if "leaves" in variables:
        variables["leaves"] = jax.tree.map(nn.sigmoid, jittered(variables["leaves"], 2, 1))
    return variables


@pytest.mark.parametrize("case", CASES)
def test_the_twin_has_the_same_values_gradients_and_statistics(case, monkeypatch):
    monkeypatch.setattr(blocks, "_MAX_BLOCK_BYTES", 600)  # several blocks
    monkeypatch.setattr("tabtree.models.sbn.fast._SPARSE_SHARE", 2 * ("gathered" in case))
    network, inputs, method = CASES[case]
    twin, variables = TWINS[case.split()[0]].choose(network), variables_of(network, inputs)
    assert type(twin) is not type(network)

    def results(module):
        def total(params):
            outputs = module.apply(
                variables | {"params": params},
                *inputs,
                method=method,
                rngs=STREAMS,
                mutable="batch_stats",
            )
            return sum(jnp.sin(one).sum() for one in jax.tree.leaves(outputs[0])), outputs

        return jax.jit(jax.grad(total, has_aux=True))(variables["params"])

    assert_trees_close(results(twin), results(network), rtol=2e-3, atol=3e-4)


def test_the_thresholds_own_backward_pass_is_autodiffs_in_every_argument():
    columns = np.array([[0, 2], [1, 1], [2, 0]])

    def plain(kernel, centres, slopes, shift, values):
        z = slopes[..., None] * (values[columns] - centres[..., None]) + shift[..., None]
        return (kernel[..., None] * z / jnp.sqrt(1 + z**2)).sum(axis=1)

    def fast(kernel, centres, slopes, shift, values):
        return weighted_sum(kernel, Cuts(columns, centres, slopes, shift), values)

    def gradients(function):
        arguments = (*jnp.asarray(np.random.default_rng(0).normal(size=(4, 3, 2))), jnp.array(X.T))
        return jax.grad(lambda arrays: jnp.sin(function(*arrays)).sum())(arguments)

    assert_trees_close(gradients(fast), gradients(plain), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", TWINS)
def test_the_twin_was_written_from_todays_network(name):
    # After an edit: do the same in fast.py, see the test above pass, and only then set the digest.
    assert TWINS[name].digest == TWINS[name].digest_now


def test_a_subclass_a_swapped_part_and_an_accelerator_get_no_twin(monkeypatch):
    class Subclass(dofen.DOFEN):
        pass

    class Part(dofen.Head):
        pass

    stock = dofen.DOFEN(3, 2)
    for network in (Subclass(3, 2), stock.clone(head=Part), stock.clone(dtype=jnp.bfloat16)):
        assert TWINS["dofen"].choose(network) is network
    with monkeypatch.context() as patch:
        patch.setenv("TABTREE_FAST", "0")
        assert TWINS["dofen"].choose(stock) is stock
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert TWINS["dofen"].choose(stock) is stock


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a = 0", "a = False"),
        ("a = 0", "a = None"),
        ("a = 1", "a = 1.0"),
        ("if a:\n b\nc", "if a:\n b\n c"),
    ],
)
def test_the_digest_tells_near_code_apart(one, other):
    assert code_digest(ast.parse(one)) != code_digest(ast.parse(other))


def smooth_loss(case):
    network, inputs, method = CASES[case]
    variables = variables_of(network, inputs)

    def loss(params):
        options = {"method": method, "rngs": STREAMS, "mutable": "batch_stats"}
        outputs, _ = network.apply(variables | {"params": params}, *inputs, **options)
        return jnp.sin(jax.tree.leaves(outputs)[:2][-1]).sum()  # the one in training mode

    return loss, variables["params"]


@pytest.mark.parametrize("case", ["dofen folded", "lcn", "sbn", "dndf joint", "dndf lenet"])
def test_a_bare_module_has_forward_and_second_derivatives(case):
    loss, params = smooth_loss(case)
    with jax.enable_x64():
        params = jax.tree.map(np.float64, params)
        direction = jittered(jax.tree.map(np.zeros_like, params), 3)

        def along(step):
            return loss(jax.tree.map(lambda p, d: p + step * d, params, direction))

        @jax.jit
        def derivatives(step):
            def slope(step):
                return jax.jvp(along, (step,), (1.0,))[1]

            return along(step), *jax.value_and_grad(slope)(step)

        (_, first, second), below, above = np.array([derivatives(s) for s in (0.0, -1e-6, 1e-6)])
    differences = (above - below)[:2] / 2e-6
    np.testing.assert_allclose([first, second], differences, rtol=1e-3)
    assert abs(second) > 1e-4


def test_a_sum_over_blocks_has_its_true_second_derivative():
    def total(shared):
        return blocks.sum_over_blocks(lambda s, block: (s * block).sum() ** 3, shared, X)

    expected = 6 * 2.0 * (X.sum(axis=1) ** 3).sum()
    assert jax.grad(jax.grad(total))(2.0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "case", ["dofen heads", "grove", "lcn smooth", "lcn lln", "sbn", "dndf", "dndf lenet"]
)
def test_a_bare_module_computes_in_its_dtype(case):
    network, inputs, method = CASES[case]
    variables, short = variables_of(network, inputs), network.clone(dtype=jnp.bfloat16)
    shapes = jax.eval_shape(short.init, jax.random.key(0), *inputs)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(shapes["params"])} == {"float32"}
    options = {"method": method, "rngs": STREAMS, "mutable": "batch_stats"}
    training = jax.eval_shape(lambda: short.apply(variables, *inputs, **options)[0])
    outputs, expected = (jax.jit(net.apply)(variables, *inputs) for net in (short, network))
    assert outputs.dtype == jax.tree.leaves(training)[0].dtype == jnp.bfloat16
    np.testing.assert_allclose(np.float32(outputs), expected, atol=0.05 * np.abs(expected).max())
