"""A variant of DOFEN that a stored file names. Its names and its results must never change."""

import flax.linen as nn
import jax.numpy as jnp

from tabtree.models import dofen


class Bumps(nn.Module):
    n_conditions: int

    @nn.compact
    def __call__(self, numeric, train):
        shape = (numeric.shape[1], self.n_conditions)
        centres = self.param("centres", nn.initializers.normal(1.0), shape)
        return jnp.exp(-jnp.square(numeric[..., None] - centres))


class HalvedWeights(dofen.TreeWeights):
    def __call__(self, conditions, train=False):
        return super().__call__(conditions, train) / 2


class BumpDOFEN(dofen.DOFEN):
    conditions: type = Bumps
    tree_network: type = HalvedWeights

    def tree_weights(self, numeric, categorical=None, train=False):
        return 3 * super().tree_weights(numeric, categorical, train)
