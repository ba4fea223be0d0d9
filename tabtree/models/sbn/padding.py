"""Spare branches with no weight in or out, so that teachers of about one size share a program."""

import jax
import numpy as np

from tabtree.models.sbn.branches import Start
from tabtree.models.sbn.objective import count_branches
from tabtree.training.problem import Variables
from tabtree.training.shapes import bucket

_MAX_DOUBLED_BRANCHES = 512  # up to here, twice as many branches cost less than a compilation


def pad_start(start: Start) -> Start:
    """Returns the teacher's matrices with spare branches, and spare cells of W1."""
    n_branches, n_cells = _padded_sizes(start.w2.shape[1], len(start.w1))
    return Start(
        w1_cells=_resized(start.w1_cells, n_cells),
        w1=_resized(start.w1, n_cells),
        w2=_resized(start.w2, n_branches),
    )


def pad_variables(variables: Variables) -> Variables:
    """Returns a network's variables, padded as `pad_start` pads its teacher's matrices."""
    n_cells = len(variables["structure"]["w1_cells"])
    return _with_sizes(variables, *_padded_sizes(count_branches(variables), n_cells))


def unpad_variables(variables: Variables, start: Start) -> Variables:
    """Returns padded variables, cut back to the sizes of the teacher's matrices."""
    return _with_sizes(variables, start.w2.shape[1], len(start.w1))


def _padded_sizes(n_branches: int, n_cells: int) -> tuple[int, int]:
    """Rounds the branches up, and W1's cells up to an even number for each branch."""
    if n_branches <= _MAX_DOUBLED_BRANCHES:
        n_branches = 2 ** (n_branches - 1).bit_length()
    else:
        n_branches = bucket(n_branches)
    return n_branches, n_cells + -n_cells % (2 * n_branches)


def _with_sizes(variables: Variables, n_branches: int, n_cells: int) -> Variables:
    def resized(path: jax.tree_util.KeyPath, array: np.ndarray) -> np.ndarray:
        names = {entry.key for entry in path}
        if names & {"w1", "w1_cells"}:
            return _resized(array, n_cells)
        if names & {"w2", "w2_mask", "branch_norm", "output_norm"}:
            return _resized(array, n_branches)
        return array

    return jax.tree.map_with_path(resized, variables)


def _resized(array: np.ndarray | jax.Array, size: int) -> np.ndarray:
    """Returns the array with its last axis cut, or padded with zeros."""
    resized = np.zeros((*array.shape[:-1], size), array.dtype)
    resized[..., : array.shape[-1]] = array[..., :size]
    return resized
