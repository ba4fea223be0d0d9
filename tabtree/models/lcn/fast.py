"""LCN's twin for the CPU: the variables and results of `network.py`, with rows on the last axis.

σ′ and the recursions' gradients have their closed forms, and the offsets need no recursion.
"""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.twins import Twins
from tabtree.models.lcn import fast_neurons
from tabtree.models.lcn.fast_neurons import Activation
from tabtree.models.lcn.network import (
    LCN,
    LLN,
    ForwardPass,
    Hardness,
    Inputs,
    SparseRows,
    products,
    project,
    straight_through,
)


class _RowsLast(nn.Module):
    """A mixin that replaces the method `run` of LCN and LLN."""

    def run(
        self: Any, inputs: Inputs, train: bool = False, hardness: Hardness | None = 1.0
    ) -> ForwardPass:
        inputs = self.cast_inputs(inputs)
        kernel, lateral, bias = self.neurons
        projected = noisy_projected = project(inputs, kernel).T  # W·x: [neurons, rows]
        shape = (*lateral.shape, projected.shape[1])
        noisy_lateral = jnp.broadcast_to(lateral[..., None], shape)
        if train and is_on(self.dropconnect):
            terms, key = products(inputs, kernel), self.make_rng("dropout")
            if isinstance(inputs, SparseRows):  # from the same terms, so the gradients scatter once
                projected = terms.sum(axis=1).T
            # The root undoes the division. XLA keeps a root's result, but would draw a bare mask
            # again, unvectorised, in the backward pass.
            mask = jnp.sqrt(
                drop_mask(key, (terms.size,), self.dropconnect) / (1 - self.dropconnect)
            )
            noisy_projected = (terms * mask.reshape(terms.shape)).sum(axis=1).T
            noisy_lateral *= drop_mask(key, shape, self.dropconnect, first=terms.size)

        sigma = Activation(1.0 if hardness is None else hardness, self.negative_slope)
        from_inputs = noisy_projected + bias[:, None]
        activations = fast_neurons.activations(sigma, from_inputs, noisy_lateral)
        z = fast_neurons.pre_activations(from_inputs, noisy_lateral, activations)
        slopes = sigma.slope(z)
        if hardness is None:
            slopes = straight_through(slopes, Activation(0.0, self.negative_slope).slope(z))
        coefficients = fast_neurons.coefficients(slopes, lateral)
        if not train and hardness == 1:
            # Under ReLU a = C·(W·x + b), so the offset is C·b: constant to the last bit.
            offsets = (coefficients * bias[:, None]).sum(axis=1)
        else:
            offsets = activations - (coefficients * projected).sum(axis=1)
        return ForwardPass(z.T, activations.T, coefficients.transpose(2, 0, 1), offsets.T)


class FastLCN(_RowsLast, LCN):
    """Computes what `LCN` does, faster on a CPU."""


class FastLLN(_RowsLast, LLN):
    """Computes what `LLN` does, faster on a CPU."""


TWINS = Twins({LCN: FastLCN, LLN: FastLLN}, digest="a6c9e13631b6")
