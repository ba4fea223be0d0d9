"""Spare branches with no weight in or out, so that teachers of about one size share a program."""

from typing import Any

import jax
import numpy as np

from tabtree.models.sbn.branches import Start
from tabtree.training.problem import Variables
from tabtree.training.shapes import bucket

_FEW_BRANCHES = 512  # of which twice as many cost less than a compilation


def padded(start: Start) -> Start:
    n_branches, n_cells = _room_for(start.w2.shape[1], len(start.w1))
    cells, w1 = (_resized(own, n_cells) for own in (start.w1_cells, start.w1))
    return Start(cells, w1, _resized(start.w2, n_branches))


def unpadded(variables: Variables, start: Start) -> Variables:
    return _with_sizes(variables, start.w2.shape[1], len(start.w1))


def padded_again(variables: Variables) -> Variables:
    own = variables["structure"]
    return _with_sizes(variables, *_room_for(own["w2_mask"].shape[1], len(own["w1_cells"])))


def _room_for(n_branches: int, n_cells: int) -> tuple[int, int]:
    size = _power_of_two(n_branches) if n_branches <= _FEW_BRANCHES else bucket(n_branches)
    return size, size * 2 * -(-n_cells // (2 * size))


def _with_sizes(variables: Variables, n_branches: int, n_cells: int) -> Variables:
    def resized(path: tuple, array: Any) -> Any:
        names = {step.key for step in path}
        if names & {"w1", "w1_cells"}:
            return _resized(array, n_cells)
        by_branch = names & {"w2", "w2_mask", "branch_norm", "output_norm"}
        return _resized(array, n_branches) if by_branch else array

    return jax.tree.map_with_path(resized, variables)


def _resized(array: Any, size: int) -> np.ndarray:
    """With its last axis cut, or padded with zeros."""
    found = np.zeros((*array.shape[:-1], size), array.dtype)
    found[..., : array.shape[-1]] = array[..., :size]
    return found


def _power_of_two(count: int) -> int:
    return 2 ** (count - 1).bit_length()
