"""GIN: the graph isomorphism network (Xu et al., 2019), in its form GIN-0."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import settings
from tabtree.layers.precision import EXACT
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.packs import Packs


@settings
class Config(shared.GraphNetworkConfig):
    """Holds GIN's settings.

    Attributes:
        reads_input: Whether the readout includes the input features, as the paper's layer 0.
        norm_after_mlp: Whether batch normalisation follows each MLP, as in the authors' code.
    """

    reads_input: bool = True
    norm_after_mlp: bool = True


class GIN(shared.GraphNetwork):
    """Computes H ← ReLU(BatchNorm(MLP((A + I)·H))), and reads every H, summed over a graph."""

    reads_input: bool = True
    norm_after_mlp: bool = True

    @nn.compact
    def __call__(self, packs: Packs, train: bool = False) -> jax.Array:
        """Returns the logits, [packs, slots, outputs]."""
        batch_norm = partial(nn.BatchNorm, not train, momentum=0.9)
        is_vertex = packs.real[..., None]
        hidden = packs.features
        layers = [hidden] if self.reads_input else []
        for n in range(self.n_layers):
            # The MLP's first product commutes with the sum, and makes the summed rows narrow.
            hidden = self.drop(hidden, train and self.per_vertex)
            hidden = nn.Dense(self.width, use_bias=False, precision=EXACT)(hidden)
            hidden += shared.neighbour_sums(packs, hidden)
            hidden = nn.relu(batch_norm()(hidden, mask=is_vertex))
            hidden = nn.Dense(self.width, precision=EXACT)(hidden)
            if self.norm_after_mlp:
                hidden = batch_norm(name=f"mlp_norm_{n}")(hidden, mask=is_vertex)
            hidden = nn.relu(hidden)
            layers.append(hidden)
        readout = jnp.concatenate([self.into_slots(packs, layer) for layer in layers], axis=-1)
        if not self.per_vertex:  # sums grow with the graph, so they are normalised
            is_graph = (packs.rows >= 0) & packs.real.any(axis=1, keepdims=True)
            readout = batch_norm()(readout, mask=is_graph[..., None])
        return nn.Dense(self.n_outputs)(self.drop(readout, train))


fit = partial(shared.fit_network, GIN)
predict = partial(shared.predict_network, GIN)
