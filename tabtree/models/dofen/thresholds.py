"""Beyond the paper: each tree owns its conditions, soft thresholds that may test any column."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

SLOPES = (2.0, 50.0)  # they start log-uniform in this range, per deviation of the column


class Thresholds(nn.Module):
    """z / √(1 + z²), where  z = slope · (1 + stretch) · (x − centre) + shift.

    `slopes` and `centres` are fixed. `stretch` and `shift` train from zero, so one learning rate
    suits sharp and soft conditions alike, and weight decay pulls each back to where it began.
    A category's x is its fixed entry in `positions`.
    """

    cardinalities: tuple[int, ...]

    @nn.compact
    def __call__(
        self, numeric: jax.Array, codes: jax.Array | None, columns: jax.Array
    ) -> list[jax.Array]:
        """`columns` is int [trees, depth]. Gives `depth` arrays of [trees, rows]."""

        def fixed(name: str, draw: nn.initializers.Initializer, shape: tuple) -> jax.Array:
            start = self.variable("structure", name, lambda: draw(self.make_rng("params"), shape))
            return jnp.asarray(start.value)

        values = numeric
        if codes is not None and self.cardinalities:
            positions = fixed("positions", jax.random.normal, (sum(self.cardinalities),))
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            values = jnp.concatenate([numeric, positions[codes + starts]], axis=1)

        centres = fixed("centres", jax.random.normal, columns.shape)
        slopes = fixed("slopes", _log_uniform, columns.shape)
        slopes *= 1 + self.param("stretch", nn.initializers.zeros, columns.shape)
        shift = self.param("shift", nn.initializers.zeros, columns.shape)
        levels = [
            slopes[:, i, None] * (values.T[columns[:, i]] - centres[:, i, None]) + shift[:, i, None]
            for i in range(columns.shape[1])
        ]
        return [z * jax.lax.rsqrt(1 + z * z) for z in levels]


def _log_uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    low, high = np.log(SLOPES)
    return jnp.exp(jax.random.uniform(key, shape, minval=low, maxval=high))
