"""Networks that make the forest's features, and finding one by name."""

import importlib
import sys
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.errors import InputError, unknown
from tabtree.layers.matmul import matmul
from tabtree.layers.noise import drop_mask


class MLP(nn.Module):
    widths: tuple[int, ...] = (256, 256)
    dropout: float = 0.0

    @nn.compact
    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        hidden = inputs.reshape(len(inputs), -1)
        for width in self.widths:
            hidden = nn.relu(nn.Dense(width)(hidden))
            if train and self.dropout:
                hidden *= drop_mask(self.make_rng("dropout"), hidden.shape, self.dropout)
        return hidden


class LeNet(nn.Module):
    """5 × 5 convolutions, each with 2 × 2 max pooling, then one dense layer."""

    channels: tuple[int, ...] = (20, 50)
    width: int = 500
    dropout: float = 0.5

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        least = 5 * 2 ** len(self.channels) - 4
        if images.ndim != 4 or min(images.shape[1:3]) < least:
            raise InputError(
                f"This LeNet needs images at least {least} pixels a side, but a row has the shape "
                f"{images.shape[1:]}."
            )
        maps = images.transpose(3, 1, 2, 0)  # [channels, height, width, rows]
        for channels in self.channels:
            maps = nn.relu(_max_pool(Convolution(channels)(maps)))
        return MLP((self.width,), self.dropout)(maps.reshape(-1, len(images)).T, train)


class Convolution(nn.Module):
    """5 × 5, unpadded, on [channels, height, width, rows], as one product with all patches.

    Inside a scan, the gradient of `nn.Conv` falls back on a CPU to far slower loops.
    """

    channels: int

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        height, width = maps.shape[1] - 4, maps.shape[2] - 4
        # One axis at a time, so that the gradient adds up 5 + 5 slices and not 25.
        patches = jnp.concatenate([maps[:, :, left : left + width] for left in range(5)])
        patches = jax.lax.optimization_barrier(patches)
        patches = jnp.concatenate([patches[:, top : top + height] for top in range(5)])
        initialiser = nn.initializers.lecun_normal(in_axis=1, out_axis=0)
        kernel = self.param("kernel", initialiser, (self.channels, len(patches)))
        bias = self.param("bias", nn.initializers.zeros, (self.channels, 1))
        product = matmul(kernel, patches.reshape(len(patches), -1)) + bias
        return product.reshape(self.channels, height, width, -1)


def _max_pool(maps: jax.Array) -> jax.Array:
    """2 × 2, by a reshape, since the gradient of `nn.max_pool` is very slow on a CPU."""
    height, width = maps.shape[1] // 2, maps.shape[2] // 2
    blocks = maps[:, : 2 * height, : 2 * width].reshape(len(maps), height, 2, width, 2, -1)
    rows = jnp.maximum(blocks[:, :, 0], blocks[:, :, 1])
    return jnp.maximum(rows[:, :, :, 0], rows[:, :, :, 1])


def find_backbone(name: str, options: Mapping[str, Any], may_import: bool) -> nn.Module | None:
    """Only training imports a module: a name read from a model file is not trusted."""
    built_in = {"none": None, "mlp": MLP, "lenet": LeNet}
    module_name, _, class_name = name.rpartition(".")
    if not module_name and name not in built_in:
        raise unknown("backbone", name, built_in)
    found = built_in.get(name)
    if module_name:
        if module_name not in sys.modules and not may_import:
            raise InputError(
                f"The backbone {name!r} is not part of tabtree, and a loaded model never imports "
                f"what its file names. If you trust it, run `import {module_name}` first."
            )
        try:
            found = vars(importlib.import_module(module_name)).get(class_name)
        except ImportError as error:
            raise InputError(f"Could not import the backbone {name!r}: {error}.") from error
        if not (isinstance(found, type) and issubclass(found, nn.Module)):
            raise InputError(f"The backbone {name!r} is not a Flax module class.")
    if found is None:
        if options:
            raise InputError("'backbone_options' are set, but 'backbone' is 'none'.")
        return None
    try:
        return found(**{key: _hashable(value) for key, value in options.items()})
    except TypeError as error:
        raise InputError(f"'backbone_options' do not suit {name!r}: {error}.") from error


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
