"""An accelerator rounds a product's operands unless the product asks for full precision.

In LCN, SBN, dNDF and TREE-G, every product leads to a threshold, a variance or a probability.
"""

import jax
import numpy as np
import pytest
from jax.extend.core import subjaxprs

from tabtree.models import dndf, lcn, sbn
from tabtree.models.dndf.network import SoftmaxNetwork
from tabtree.models.treeg.search import Limits, best_split

ROWS, CLASSES, WEIGHTS = np.ones((6, 3), np.float32), np.arange(6) % 2, np.ones(6, np.float32)


def precisions(jaxpr):
    """Returns the precision of each product in a program, with its loops and calls."""
    products = [step for step in jaxpr.eqns if step.primitive.name == "dot_general"]
    nested = [precision for inner in subjaxprs(jaxpr) for precision in precisions(inner)]
    return [step.params["precision"] for step in products] + nested


def assert_exact(function, *arguments):
    with jax.default_matmul_precision(None):
        program = jax.make_jaxpr(function)(*arguments)
    assert set(precisions(program.jaxpr)) == {(jax.lax.Precision.HIGHEST,) * 2}


def of_lcn(network):
    patterns = network.pattern(ROWS)
    return network(ROWS), network.lookup(patterns)


def of_forest(forest):
    forest.update_leaves(ROWS, CLASSES)
    return forest(ROWS), forest.loss(ROWS, CLASSES, WEIGHTS), forest.hard(ROWS)[1]


@pytest.mark.parametrize(
    ("network", "method"),
    [
        (lcn.LCN(3, 2, 3, head_layers=1), of_lcn),
        (lcn.CanonicalLCN(3, 2, (2, 1)), of_lcn),
        (lcn.LLN(3, 2, 3), lambda network: network(ROWS)),
        (sbn.SBN(3, 5, 2), lambda network: network(ROWS, True)),
        (dndf.Forest(3, 2, 2, 2), of_forest),
        (SoftmaxNetwork(None, 2), lambda network: network(ROWS)),
    ],
    ids=["LCN", "canonical", "LLN", "SBN", "Forest", "softmax"],
)
def test_every_product_of_a_network_asks_for_full_precision(network, method):
    variables = jax.eval_shape(network.init, jax.random.key(0), ROWS)
    assert_exact(lambda arrays: network.apply(arrays, method=method, mutable=True), variables)


@pytest.mark.parametrize("draws", [None, np.ones((2, 3))], ids=["histogram", "random cuts"])
def test_so_does_every_product_of_the_search_for_a_split(draws):
    ranks = np.zeros((1, 1, 3), int)
    arguments = ROWS[None, None], ranks, 1, CLASSES == 1, ROWS, Limits(1.0, 1.0), draws
    assert_exact(lambda: best_split(32, *arguments))
