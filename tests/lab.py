"""What a researcher might write, with public names only."""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import networkx
import numpy as np
import optax
import pandas as pd

from tabtree.data.catalogue import Dataset, Split
from tabtree.models import dndf, dofen, lcn, sbn, treeg


class Net(nn.Module):
    n_outputs: int
    widths: Sequence[int] = (16,)
    act: Callable = nn.relu
    rate: float = 0.1

    @nn.compact
    def __call__(self, features, train):
        for width in self.widths:
            features = self.act(nn.BatchNorm(not train, momentum=0.5)(nn.Dense(width)(features)))
        return nn.Dense(self.n_outputs)(nn.Dropout(self.rate, deterministic=not train)(features))


class Bumps(nn.Module):
    n_conditions: int

    @nn.compact
    def __call__(self, numeric, train):
        shape = (numeric.shape[1], self.n_conditions)
        centres = self.param("centres", nn.initializers.normal(1.0), shape)
        return jnp.exp(-jnp.square(numeric[..., None] - centres))


class SharedWeights(nn.Module):
    """One Δ2 for all trees, so none of its arrays has an axis of trees."""

    n_heads: int

    @nn.compact
    def __call__(self, conditions, train):
        return 4 * nn.Dense(self.n_heads)(conditions)


class BumpDOFEN(dofen.DOFEN):
    conditions: type = Bumps
    tree_network: type = SharedWeights


class SkipDOFEN(dofen.DOFEN):
    gain: float = 1.0

    @nn.compact
    def __call__(self, numeric, categorical=None, train=False):
        skip = nn.Dense(self.n_outputs, kernel_init=nn.initializers.zeros, name="skip")(numeric)
        return super().__call__(numeric, categorical, train) + self.gain * skip


class JacobianHead(nn.Module):
    n_outputs: int

    @nn.compact
    def __call__(self, coefficients, offsets, kernel, train):
        jacobian = (coefficients @ kernel.T).reshape(len(offsets), -1)
        return nn.Dense(self.n_outputs)(jnp.hstack([jacobian, offsets]))


class HeadLCN(lcn.LCN):
    head: type = JacobianHead


class TanhLCN(lcn.LCN):
    def activation(self, z, hardness):
        return jnp.tanh(z)


class TanhSBN(sbn.SBN):
    activation: Callable = jnp.tanh


class WarmForest(dndf.Forest):
    """With a parameter that all trees share."""

    @nn.compact
    def gates(self, features):
        return super().gates(features * self.param("heat", nn.initializers.ones, ()))


def focal(logits, classes):
    log_p = jnp.take_along_axis(jax.nn.log_softmax(logits), classes[:, None], axis=1)[:, 0]
    return -((1 - jnp.exp(log_p)) ** 2) * log_p


def backwards(logits, classes):
    return optax.softmax_cross_entropy_with_integer_labels(logits, (classes + 1) % logits.shape[1])


def signs(rate, size=1.0):
    return optax.chain(optax.scale_by_sign(), optax.scale(-size * rate))


spread = treeg.Aggregate(lambda v: v.max() - v.min())


def frame(n_rows=120):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 2)), columns=["a", "b"])
    return table.assign(y=3 * table["a"])


def graphs():
    makers = (networkx.path_graph, networkx.wheel_graph)
    return [make(n) for n in range(5, 25) for make in makers], ["path", "wheel"] * 20


def with_own_split():
    table, rows = frame(), np.arange(120)
    by_time = {"time": lambda number: Split(rows[:80], rows[80:90], rows[90:])}
    return Dataset(table[["a", "b"]], table["y"] > 0, "classification", by_time)
