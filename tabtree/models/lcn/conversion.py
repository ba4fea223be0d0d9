"""Exact conversions between networks and oblique trees: the paper's Theorems 2, 3 and 8."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from flax.typing import VariableDict

from tabtree.errors import InputError
from tabtree.models.lcn.canonical import CanonicalLCN, all_patterns
from tabtree.models.lcn.network import LCN, LLN
from tabtree.models.lcn.tree import UNEXPANDED, ObliqueTree
from tabtree.training.prediction import map_chunks
from tabtree.training.problem import Variables

if TYPE_CHECKING:
    from tabtree.data.encoding.design_matrix import Matrix

MAX_TREE_VALUES = 2**27  # 1 GiB of float64


class NotATreeError(InputError):
    """Says that a network's output is not a function of its ReLUs' pattern."""


def network_to_tree(
    network: LCN | LLN | CanonicalLCN, variables: VariableDict, rows: Matrix | None = None
) -> ObliqueTree:
    """Converts a locally constant network into the oblique tree that it is (Theorem 3).

    Level i of the tree tests neuron i, which is affine in x once the path above it is known.

    Args:
        network: An `LCN` that is not smooth, or a `CanonicalLCN`.
        variables: Its variables.
        rows: A dense or sparse matrix, [rows, features]. Only the branches that its rows reach are
            built. None builds all 2**depth leaves.

    Returns:
        A tree whose leaves hold the network's outputs.

    Raises:
        InputError: If the network is not locally constant, or the tree would not fit in memory.
    """
    _require_locally_constant(network, variables)
    neurons = network.bind(variables).neurons
    kernel, lateral, bias = (np.asarray(array, np.float64) for array in neurons)
    n_features, depth = kernel.shape
    if rows is None:
        _require_room(2**depth, n_features, depth)
    else:
        from_inputs = rows @ kernel + bias  # W·x + b: [rows, neurons]
        node_of_row = np.zeros(len(from_inputs), int)  # within the level

    # For each node of the level: its path, and the earlier neurons' a = C·(W·x + b) on that path.
    paths, coefficients = np.zeros((1, 0), bool), np.zeros((1, 0, depth))
    tests_by_level, children_by_level, n_nodes = [], [], 0
    for level in range(depth):
        # At each of the level's nodes, z = test·(W·x + b): [nodes, neurons].
        tests = np.eye(depth)[level] + lateral[level, :level] @ coefficients
        n_nodes += len(tests)
        _require_room(n_nodes, n_features, depth)

        # Slot 2n is the "no" child of the level's node n, and slot 2n + 1 its "yes" child.
        if rows is None:
            slots = np.arange(2 * len(tests))
        else:
            is_on = (tests[node_of_row] * from_inputs).sum(axis=1) >= 0
            slots, node_of_row = np.unique(2 * node_of_row + is_on, return_inverse=True)
        children, numbers = np.full(2 * len(tests), UNEXPANDED), np.arange(len(slots))
        children[slots] = ~numbers if level == depth - 1 else n_nodes + numbers
        tests_by_level.append(tests)
        children_by_level.append(children.reshape(-1, 2))

        parents, is_yes = slots // 2, slots % 2 == 1
        new_coefficients = np.where(is_yes, 1, network.negative_slope)[:, None] * tests[parents]
        coefficients = np.concatenate([coefficients[parents], new_coefficients[:, None]], axis=1)
        paths = np.column_stack([paths[parents], is_yes])

    tests, children = np.concatenate(tests_by_level), np.concatenate(children_by_level)
    return ObliqueTree(tests @ kernel.T, tests @ bias, children, _lookup(network, variables, paths))


def tree_to_network(tree: ObliqueTree) -> tuple[CanonicalLCN, Variables]:
    """Converts an oblique tree into a locally constant network (Theorem 2).

    Args:
        tree: Any oblique tree.

    Returns:
        A network of one layer, with a neuron per node and a table entry per leaf, and its
        variables.
    """
    n_nodes, n_features = tree.weights.shape
    patterns = np.zeros((len(tree.values), n_nodes), np.int8)
    for child, route in tree.walk():
        if UNEXPANDED < child < 0:  # a leaf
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


def to_canonical(network: LCN, variables: VariableDict) -> tuple[CanonicalLCN, Variables]:
    """Converts a standard LCN into the canonical form (Theorem 8).

    Args:
        network: An `LCN` of at most 16 neurons that is not smooth.
        variables: Its variables.

    Returns:
        A network with the same neurons, whose table holds the head's value on every activation
        pattern, and its variables.
    """
    _require_locally_constant(network, variables)
    patterns = all_patterns(network.depth)
    params = {name: variables["params"][name] for name in ("kernel", "lateral", "bias")}
    params["table"] = _lookup(network, variables, patterns)
    widths = (1,) * network.depth
    canonical = CanonicalLCN(network.n_features, network.n_outputs, widths, network.negative_slope)
    return canonical, {"params": params, "structure": {"patterns": np.where(patterns, 1, -1)}}


def _lookup(
    network: LCN | LLN | CanonicalLCN, variables: VariableDict, patterns: np.ndarray
) -> np.ndarray:
    """Returns the network's output for each activation pattern: [patterns, outputs]."""

    def lookup(chunk: np.ndarray) -> jax.Array:
        with jax.default_matmul_precision("highest"):  # for a head that the user wrote
            return jnp.asarray(network.apply(variables, chunk, method="lookup"))

    return map_chunks(jax.jit(lookup), patterns, 1024)


def _require_locally_constant(network: LCN | LLN | CanonicalLCN, variables: VariableDict) -> None:
    if isinstance(network, CanonicalLCN):
        return
    if not isinstance(network, LCN) or network.smooth:
        raise NotATreeError(
            "Only the 'lcn' variant is a tree: ALCN is smooth, and LLN is linear in each region."
        )
    # A subclass or an edit may have changed what the theorems rest on, so try them on some rows.
    rows = np.random.default_rng(0).normal(size=(64, network.n_features)).astype(np.float32)
    direct, by_pattern = _outputs_both_ways(network, variables, rows)
    if not np.allclose(direct, by_pattern, atol=1e-3 * np.abs(direct).max()):
        raise NotATreeError(
            f"{type(network).__name__} is no tree: its output is not the one that its ReLUs' "
            "pattern gives."
        )


@partial(jax.jit, static_argnums=0)
def _outputs_both_ways(
    network: LCN, variables: VariableDict, rows: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the outputs for the rows, and those for the rows' activation patterns."""
    bound = network.bind(variables)
    with jax.default_matmul_precision("highest"):
        return bound(rows), bound.lookup(bound.pattern(rows))


def _require_room(n_nodes: int, n_features: int, depth: int) -> None:
    if n_nodes * max(n_features, depth**2) > MAX_TREE_VALUES:
        raise InputError(
            f"This tree of depth {depth} would pass the limit of {MAX_TREE_VALUES:,} values. Give "
            "the rows that matter, or fewer of them, and it is built only where they go."
        )
