"""Accelerators multiply float32 with about three digits, unless they are asked for all.

That is too coarse before a hard threshold, where it flips a gate, and before a variance, where a
norm magnifies it.
"""

import jax

EXACT = jax.lax.Precision.HIGHEST
