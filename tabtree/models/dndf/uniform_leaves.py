"""The warning for a forest with `joint_leaves=False` that is trained before any leaf update."""

import warnings

import jax

_MESSAGE = (
    "This Forest's leaves are all alike, so its gradient is zero and nothing will learn. Before "
    'each epoch, apply its method "update_leaves" with mutable="leaves"; or build it with '
    "joint_leaves=True, to train the leaves by gradient."
)


@jax.custom_jvp
def warn_if_differentiated(values: jax.Array, leaves: jax.Array) -> jax.Array:
    """Returns `values`. Its derivative warns if each tree's `leaves` are all alike."""
    return values


@warn_if_differentiated.defjvp
def _differentiate(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    values, leaves = primals
    are_alike = (leaves == leaves[..., :1]).all()
    if isinstance(are_alike, jax.core.Tracer):  # the device calls the host only if they are
        jax.lax.cond(are_alike, lambda: jax.debug.callback(_warn, are_alike), lambda: None)
    else:
        _warn(are_alike)
    return values, tangents[0]


def _warn(are_alike: jax.Array) -> None:
    if are_alike:
        warnings.warn(_MESSAGE, stacklevel=1)
