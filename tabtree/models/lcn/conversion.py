"""Exact conversions between networks and oblique trees: Theorems 2, 3 and 8."""

from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.errors import InputError
from tabtree.models.lcn.canonical import CanonicalLCN, all_patterns
from tabtree.models.lcn.network import LCN
from tabtree.models.lcn.tree import UNEXPANDED, ObliqueTree
from tabtree.training.prediction import map_chunks
from tabtree.training.problem import Variables

MAX_TREE_VALUES = 2**27  # 1 GiB of float64


class NotATreeError(InputError):
    """The network's output is not a function of its ReLUs' pattern."""


def network_to_tree(network: LCN | CanonicalLCN, variables: Any, rows: Any = None) -> ObliqueTree:
    """Theorem 3: level i of the tree tests neuron i, which is affine once the path is known.

    With `rows`, a dense or sparse matrix, only the branches that they reach are built.
    """
    _require_piecewise_constant(network, variables)
    bound = network.bind(variables)
    kernel, lateral, bias = (np.asarray(array, np.float64) for array in bound.neurons)
    n_features, depth = kernel.shape
    affine = None if rows is None else rows @ kernel + bias  # W·x + b: [rows, neurons]
    if affine is None:
        _require_room(2**depth, n_features, depth)
    node_of_row = np.zeros(0 if affine is None else len(affine), int)

    # For each node of the level: its path, and the earlier neurons' a = C·(W·x + b) on that path.
    paths, coefficients = np.zeros((1, 0), bool), np.zeros((1, 0, depth))
    tests, children, n_nodes = [], [], 0
    for level in range(depth):
        test = np.eye(depth)[level] + lateral[level, :level] @ coefficients  # z = test·(W·x + b)
        if affine is None:
            slots = np.arange(2 * len(test))  # slot 2n + side is a child of the level's node n
        else:
            yes = (test[node_of_row] * affine).sum(axis=1) >= 0
            slots, node_of_row = np.unique(2 * node_of_row + yes, return_inverse=True)
        n_nodes += len(test)
        _require_room(n_nodes, n_features, depth)
        numbers = np.full(2 * len(test), UNEXPANDED)
        numbers[slots] = (
            ~np.arange(len(slots)) if level == depth - 1 else n_nodes + np.arange(len(slots))
        )
        tests.append(test)
        children.append(numbers.reshape(-1, 2))

        parents, sides = slots // 2, slots % 2 == 1
        own = np.where(sides, 1, network.negative_slope)[:, None] * test[parents]
        coefficients = np.concatenate([coefficients[parents], own[:, None]], axis=1)
        paths = np.column_stack([paths[parents], sides])

    all_tests = np.concatenate(tests)
    values = _lookup(network, variables, paths)
    return ObliqueTree(all_tests @ kernel.T, all_tests @ bias, np.concatenate(children), values)


def tree_to_network(tree: ObliqueTree) -> tuple[CanonicalLCN, Variables]:
    """Theorem 2: one layer with a neuron per node, and a table entry per leaf."""
    n_nodes, n_features = tree.weights.shape
    patterns = np.zeros((len(tree.values), n_nodes), np.int8)
    for child, route in tree.walk():
        if UNEXPANDED < child < 0:
            for node, side in route:
                patterns[~child, node] = 1 if side else -1
    params = {
        "kernel": tree.weights.T,
        "lateral": np.zeros((n_nodes, n_nodes)),
        "bias": tree.biases,
        "table": tree.values,
    }
    params = {name: array.astype(np.float32) for name, array in params.items()}
    network = CanonicalLCN(n_features, tree.values.shape[1], (n_nodes,))
    return network, {"params": params, "structure": {"patterns": patterns}}


def to_canonical(network: LCN, variables: Any) -> tuple[CanonicalLCN, Variables]:
    """Theorem 8: the same neurons, with the head replaced by its value on every pattern."""
    _require_piecewise_constant(network, variables)
    patterns = all_patterns(network.depth)
    params = {name: variables["params"][name] for name in ("kernel", "lateral", "bias")}
    params["table"] = _lookup(network, variables, patterns)
    widths = (1,) * network.depth
    canonical = CanonicalLCN(network.n_features, network.n_outputs, widths, network.negative_slope)
    return canonical, {"params": params, "structure": {"patterns": np.where(patterns, 1, -1)}}


def _lookup(network: Any, variables: Any, patterns: np.ndarray) -> np.ndarray:
    def lookup(chunk: np.ndarray) -> Any:
        return network.apply(variables, chunk, method="lookup")

    return map_chunks(jax.jit(lookup), patterns, 1024)


def _require_piecewise_constant(network: Any, variables: Any) -> None:
    if isinstance(network, CanonicalLCN):
        return
    if not isinstance(network, LCN) or network.smooth:
        raise NotATreeError(
            "Only the 'lcn' variant is a tree: ALCN is smooth, and LLN is linear in each region."
        )
    rows = np.random.default_rng(0).normal(size=(64, network.n_features)).astype(np.float32)
    direct, by_region = _both_ways(network, variables, rows)
    if not np.allclose(direct, by_region, atol=1e-3 * np.abs(direct).max()):
        raise NotATreeError(
            f"{type(network).__name__} is no tree: its output is not the one that its ReLUs' "
            "pattern gives."
        )


@partial(jax.jit, static_argnums=0)
def _both_ways(network: LCN, variables: Any, rows: jax.Array) -> Any:
    """A subclass or an edit may have changed what the theorems rest on."""
    return network.apply(variables, method=lambda own: (own(rows), own.lookup(own.pattern(rows))))


def _require_room(n_nodes: int, n_features: int, depth: int) -> None:
    if n_nodes * max(n_features, depth**2) > MAX_TREE_VALUES:
        raise InputError(
            f"This tree of depth {depth} would pass the limit of {MAX_TREE_VALUES:,} values. Give "
            "the rows that matter, or fewer of them, and it is built only where they go."
        )
