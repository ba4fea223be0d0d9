"""What a network exchanges with the training loop, beside its outputs.

Any module may call `self.sow("losses", name, value)` to add a term to the loss, and
`self.sow("metrics", name, value)` to have a value logged. It may read `training_progress()`.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping

import jax

from tabtree._utils.types import PyTree

SOWN_COLLECTIONS = ("losses", "metrics")
MUTABLE_IN_TRAINING = ("batch_stats", *SOWN_COLLECTIONS)  # for the `mutable` of Flax's `apply`

_progress = contextvars.ContextVar[jax.Array | float]("training_progress", default=1.0)


def training_progress() -> jax.Array | float:
    """Returns how far the training has come, for a network that anneals something.

    Call it in a module's method. A function that you compile yourself, with `jax.jit`, must be
    given the value as an argument.

    Returns:
        The epoch's number over the setting `epochs`: it rises from 1 / epochs to 1. In a training
        step that is a traced scalar, so Python's `if` cannot test it. Anywhere else, as in
        validation and prediction, it is 1.0.

    Example:
        >>> training_progress()
        1.0
    """
    return _progress.get()


@contextlib.contextmanager
def at_progress(progress: jax.Array | float) -> Iterator[None]:
    """Sets what `training_progress` returns within the block."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def without_sown(variables: Mapping[str, PyTree]) -> dict[str, PyTree]:
    """Returns the variables without the sown collections, which belong to one step alone."""
    return {name: tree for name, tree in variables.items() if name not in SOWN_COLLECTIONS}
