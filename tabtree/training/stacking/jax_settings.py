"""Carries JAX's `with` settings, such as `jax.default_matmul_precision`, along with a fit.

They belong to the thread. So greenlets would share them, and a pool's threads would not see them.
"""

import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import jax
from jax.sharding import Mesh

# Each of these has a `value`, and when called with one gives a context manager.
_OPTIONS: list[Any] = [o for o in vars(jax).values() if isinstance(o, type(jax.enable_x64))]


@dataclass(frozen=True)
class JaxSettings:
    """Holds the values of all of JAX's settings that a `with` block can change."""

    values: tuple[Hashable, ...]
    disable_jit: bool
    mesh: Mesh | None

    @classmethod
    def current(cls) -> Self:
        """Returns the settings that are in force in this thread."""
        mesh = jax.sharding.get_mesh()
        values = tuple(option.value for option in _OPTIONS)
        return cls(values, jax.config.values["jax_disable_jit"], None if mesh.empty else mesh)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Puts these settings in force, and afterwards undoes all that the block has changed."""
        with contextlib.ExitStack() as stack:
            for option, value in zip(_OPTIONS, self.values, strict=True):
                stack.enter_context(option(value))
            stack.enter_context(jax.disable_jit(self.disable_jit))
            if self.mesh is None and jax.sharding.get_mesh().empty:
                # Even under `set_mesh(None)`, JAX would compile anew what it has compiled outside.
                stack.callback(_unset_any_mesh)
            else:
                stack.enter_context(jax.set_mesh(self.mesh))
            yield


def _unset_any_mesh() -> None:
    if not jax.sharding.get_mesh().empty:
        jax.set_mesh(None)
