"""Lets `optax.lookahead` be used like any other transformation.

It wants a pair of fast and slow weights in place of the parameters. Here the network holds the fast
weights, and the slow ones are kept with the optimiser's state.
"""

import logging
from typing import Any, NamedTuple

import jax
import optax

from tabtree._utils.types import PyTree


class _WithSlowWeights(NamedTuple):
    inner: optax.OptState
    slow: PyTree


def init(transformation: optax.GradientTransformation, params: PyTree) -> optax.OptState:
    """Returns `transformation.init(params)`, with slow weights if a lookahead is part of it."""
    optax_logger = logging.getLogger("absl")
    optax_logger.addFilter(_is_other_notice)
    try:
        state = transformation.init(params)
    finally:
        optax_logger.removeFilter(_is_other_notice)
    has_lookahead = any(map(_is_lookahead, jax.tree.leaves(state, is_leaf=_is_lookahead)))
    return _WithSlowWeights(state, params) if has_lookahead else state


def update(
    transformation: optax.GradientTransformationExtraArgs,
    gradients: PyTree,
    state: optax.OptState,
    params: PyTree,
    **extras: Any,
) -> tuple[PyTree, optax.OptState]:
    """Returns what `transformation.update` does, for a state that `init` began."""
    if not isinstance(state, _WithSlowWeights):
        return transformation.update(gradients, state, params, **extras)
    pair = optax.LookaheadParams(fast=params, slow=state.slow)
    updates: Any
    updates, inner = transformation.update(gradients, state.inner, pair, **extras)
    return updates.fast, _WithSlowWeights(inner, optax.apply_updates(state.slow, updates.slow))


def _is_lookahead(state: optax.OptState) -> bool:
    return isinstance(state, optax.LookaheadState)


def _is_other_notice(record: logging.LogRecord) -> bool:
    """Returns false for optax's notice that it got only the fast weights, as is meant here."""
    return "passed to lookahead init" not in record.getMessage()
