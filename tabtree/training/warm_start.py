"""Starting a network from a fitted model's variables, for fine-tuning."""

import numpy as np
from flax import traverse_util

from tabtree.errors import InputError
from tabtree.training.problem import Variables


def starting_variables(fresh: Variables, init_from: Variables | None) -> Variables:
    """Returns the variables that training starts from.

    Args:
        fresh: The newly initialised variables of the network that the settings describe.
        init_from: A fitted model's variables, or None to start afresh.

    Returns:
        `fresh`, or else `init_from` with the dtypes of `fresh`.

    Raises:
        InputError: If the two differ in the name or the shape of any array.
    """
    if init_from is None:
        return fresh
    needed, fitted = (traverse_util.flatten_dict(tree, sep="/") for tree in (fresh, init_from))
    for name in sorted(needed.keys() | fitted.keys()):
        was, now = (np.shape(tree[name]) if name in tree else "absent" for tree in (fitted, needed))
        if was != now:
            raise InputError(
                f"Cannot continue from the fitted model: its variable {name!r} is {was}, but in "
                f"the network of these settings it is {now}. Keep the settings that shape the "
                "network, or fit afresh."
            )
    arrays = {name: np.asarray(fitted[name], needed[name].dtype) for name in needed}
    return traverse_util.unflatten_dict(arrays, sep="/")
