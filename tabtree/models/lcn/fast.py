"""LCN's twin for the CPU: the variables and results of `network.py`, with rows on the last axis.

σ′ and the recursions' gradients have their closed forms, and the offsets need no recursion.
"""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.twins import Twins
from tabtree.models.lcn import fast_neurons
from tabtree.models.lcn.fast_neurons import Gate
from tabtree.models.lcn.network import LCN, LLN, Inputs, Pass, SparseRows, products, project


class _RowsLast(nn.Module):
    def run(self: Any, inputs: Inputs, train: bool = False, hardness: Any = 1.0) -> Pass:
        inputs, (kernel, lateral, bias) = self.checked(inputs), self.neurons
        projected = noisy_projected = project(inputs, kernel).T  # W·x: [neurons, rows]
        shape = (*lateral.shape, projected.shape[1])
        noisy_lateral = jnp.broadcast_to(lateral[..., None], shape)
        if train and is_on(self.dropconnect):
            terms, key = products(inputs, kernel), self.make_rng("dropout")
            if isinstance(inputs, SparseRows):  # from the same terms, so the gradients scatter once
                projected = terms.sum(axis=1).T
            # The root undoes the factor. XLA keeps a root's result, but would draw a bare mask
            # again, unvectorised, in the backward pass.
            mask = jnp.sqrt(
                drop_mask(key, (terms.size,), self.dropconnect) / (1 - self.dropconnect)
            )
            noisy_projected = (terms * mask.reshape(terms.shape)).sum(axis=1).T
            noisy_lateral *= drop_mask(key, shape, self.dropconnect, first=terms.size)

        gate, from_inputs = Gate(hardness, self.negative_slope), noisy_projected + bias[:, None]
        activations = fast_neurons.activations(gate, from_inputs, noisy_lateral)
        z = fast_neurons.pre_activations(from_inputs, noisy_lateral, activations)
        coefficients = fast_neurons.coefficients(gate.slope(z), lateral)
        if train or not hardness:
            offsets = activations - (coefficients * projected).sum(axis=1)
        else:  # with hard gates a = C·(W·x + b), so the offset is C·b: constant to the last bit
            offsets = (coefficients * bias[:, None]).sum(axis=1)
        return Pass(z.T, activations.T, coefficients.transpose(2, 0, 1), offsets.T)


class FastLCN(_RowsLast, LCN):
    pass


class FastLLN(_RowsLast, LLN):
    pass


TWINS = Twins({LCN: FastLCN, LLN: FastLLN}, digest="d0571a8753fc")
