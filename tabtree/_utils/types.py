"""Names for the types that JAX leaves open."""

from typing import Any, TypeAlias

PyTree: TypeAlias = Any  # arrays in any nesting of dictionaries, lists and tuples
DType: TypeAlias = Any  # `jnp.float32`, a NumPy dtype, or None for that of the inputs
