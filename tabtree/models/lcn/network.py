"""Locally constant networks, as the paper has them. Each layer is one neuron, and sees all before:

    z_i = W_i·x + Σ_{k<i} V_ik·a_k + b_i        a_i = σ(z_i)
    ∇a_i = σ′(z_i) · (W_i + Σ_{k<i} V_ik·∇a_k)        the dynamic program for the Jacobian J
    y = g(J, a − J·x)        under ReLU both are constant within a region, so y is a tree

Every ∇a_i is a linear combination of the rows of W. So the program carries the coefficients C in
J = C·W, which are depth × depth for a row however many features there are.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.typing import VariableDict

from tabtree._utils.types import DType
from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.modules import cast, make_part
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.precision import EXACT


class SparseRows(NamedTuple):
    """Holds a batch of rows by their non-zeros, such as the bits of molecular fingerprints.

    Attributes:
        indices: The column of each non-zero, int [rows, width].
        values: Its value, [rows, width]. A row with fewer non-zeros is padded with the value 0.
    """

    indices: jax.Array
    values: jax.Array


Inputs = jax.Array | SparseRows
Hardness = jax.Array | float  # the annealing's λ: 0 is softplus, and 1 is ReLU


class Neurons(NamedTuple):
    """Holds the parameters of the ReLU network."""

    kernel: jax.Array  # Wᵀ: [features, neurons]
    lateral: jax.Array  # V: [neurons, neurons], zero where k does not feed i
    bias: jax.Array  # b: [neurons]


class ForwardPass(NamedTuple):
    """Holds what one pass over the neurons computes."""

    pre_activations: jax.Array  # z: [rows, neurons]
    activations: jax.Array  # a: [rows, neurons]
    coefficients: jax.Array  # C: [rows, neurons, neurons]
    offsets: jax.Array  # a − J·x: [rows, neurons]


def declare_neurons(
    module: nn.Module, n_features: int, widths: tuple[int, ...], dtype: DType
) -> Neurons:
    """Adds to a module the parameters of layers that each see the inputs and all earlier layers."""
    layer_of = np.repeat(np.arange(len(widths)), widths)  # [neurons]
    is_connected = layer_of[:, None] > layer_of  # [to, from]
    fan_in = n_features + is_connected.sum(axis=1)
    bound = (fan_in**-0.5).astype(np.float32)  # PyTorch's default

    def uniform(scale: np.ndarray) -> Callable[..., jax.Array]:
        return lambda key, shape: scale * jax.random.uniform(key, shape, jnp.float32, -1, 1)

    kernel = module.param("kernel", uniform(bound), (n_features, len(layer_of)))
    lateral = module.param("lateral", uniform(bound[:, None] * is_connected), is_connected.shape)
    bias = module.param("bias", uniform(bound), layer_of.shape)
    return Neurons(*cast(dtype, kernel, lateral * is_connected, bias))


def products(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """Returns each term x_d·W_id of x·kernel: [rows, features or non-zeros, outputs]."""
    if isinstance(inputs, SparseRows):
        return kernel[inputs.indices] * inputs.values[..., None]
    return inputs[..., None] * kernel


def project(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """Returns x·kernel, for dense or sparse rows: [rows, outputs]."""
    if isinstance(inputs, SparseRows):
        return products(inputs, kernel).sum(axis=1)
    return jnp.matmul(inputs, kernel, precision=EXACT)


def straight_through(value: jax.Array, surrogate: jax.Array) -> jax.Array:
    """Returns `value`, with the derivatives of `surrogate`."""
    return jax.lax.stop_gradient(value) + (surrogate - jax.lax.stop_gradient(surrogate))


class _ReluNetwork(nn.Module):
    """The neurons, which LCN and LLN share. Those add the output, and the field `dtype`."""

    n_features: int
    n_outputs: int
    depth: int = 12
    dropconnect: float = 0.0
    negative_slope: float = 0.0

    def setup(self) -> None:
        self.neurons = declare_neurons(self, self.n_features, (1,) * self.depth, self.dtype)

    def activation(self, z: jax.Array, hardness: Hardness) -> jax.Array:
        """Returns σ(z) = λ·ReLU(z) + (1 − λ)·softplus(z), made leaky by `negative_slope`.

        A subclass may override it. σ′ follows by automatic differentiation.

        Args:
            z: Pre-activations, of any shape.
            hardness: λ, from 0 to 1.

        Returns:
            The activations, in the shape of `z`.
        """
        value = hardness * jnp.where(z >= 0, z, 0) + (1 - hardness) * nn.softplus(z)
        return self.negative_slope * z + (1 - self.negative_slope) * value.astype(z.dtype)

    def run(
        self, inputs: Inputs, train: bool = False, hardness: Hardness | None = 1.0
    ) -> ForwardPass:
        """Computes the neurons' values and their gradients in x together, in one pass.

        Args:
            inputs: [rows, features], or `SparseRows`.
            train: Whether DropConnect is applied.
            hardness: λ. None is 1, with the softplus's derivatives in place of the step σ′'s.

        Returns:
            z, a, the coefficients C of the Jacobian, and the offsets a − J·x.
        """
        inputs = self.cast_inputs(inputs)
        kernel, lateral, bias = self.neurons
        from_inputs = project(inputs, kernel) + bias  # W·x + b: [rows, neurons]
        n_rows, dtype = from_inputs.shape[0], from_inputs.dtype

        # DropConnect gives each row its own W and V, for z alone. The Jacobian uses all weights.
        is_noisy = train and is_on(self.dropconnect)
        if is_noisy:
            key, terms = self.make_rng("dropout"), products(inputs, kernel)
            mask = drop_mask(key, terms.shape, self.dropconnect).astype(dtype)
            noisy_inputs = (terms * mask).sum(axis=1) + bias
            mask = drop_mask(key, (*lateral.shape, n_rows), self.dropconnect, first=terms.size)
            noisy_lateral = lateral[..., None] * mask.astype(dtype)  # [to, from, rows]

        def add_neuron(earlier: ForwardPass, i: jax.Array) -> tuple[ForwardPass, None]:
            def from_earlier(values: jax.Array) -> jax.Array:  # Σ_k V_ik·values_k
                return jnp.einsum("k,rk...->r...", lateral[i], values, precision=EXACT)

            z = clean_z = from_inputs[:, i] + from_earlier(earlier.activations)
            if is_noisy:
                z = noisy_inputs[:, i] + (noisy_lateral[i].T * earlier.activations).sum(axis=1)
            a, slope = self._activation_and_slope(z, hardness)
            unit_vector = nn.one_hot(i, self.depth, dtype=dtype)
            coefficients = slope[:, None] * (unit_vector + from_earlier(earlier.coefficients))
            # a − ∇a·x by the same recursion. Under ReLU its first term is exactly zero.
            offset = (a - slope * clean_z) + slope * (bias[i] + from_earlier(earlier.offsets))
            neuron = ForwardPass(z, a, coefficients, offset)
            return jax.tree.map(lambda array, new: array.at[:, i].set(new), earlier, neuron), None

        zeros = jnp.zeros_like(from_inputs)
        start = ForwardPass(zeros, zeros, jnp.zeros((n_rows, self.depth, self.depth), dtype), zeros)
        return jax.lax.scan(add_neuron, start, jnp.arange(self.depth))[0]

    def pattern(self, inputs: Inputs) -> jax.Array:
        """Returns which ReLUs are on, which is each row's path in the tree: bool [rows, depth]."""
        return self.run(inputs).pre_activations >= 0

    def cast_inputs(self, inputs: Inputs) -> Inputs:
        """Returns the inputs in the module's `dtype`, and refuses a wrong number of features."""
        if isinstance(inputs, SparseRows):
            return SparseRows(inputs.indices, *cast(self.dtype, inputs.values))
        if inputs.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {inputs.shape[1]}.")
        return cast(self.dtype, inputs)[0]

    def _activation_and_slope(
        self, z: jax.Array, hardness: Hardness | None
    ) -> tuple[jax.Array, jax.Array]:
        """Returns σ(z) and σ′(z)."""
        if hardness is not None:
            return jax.jvp(lambda z: self.activation(z, hardness), [z], [jnp.ones_like(z)])
        a, step = self._activation_and_slope(z, 1.0)
        _, sigmoid = self._activation_and_slope(z, 0.0)
        return a, straight_through(step, sigmoid)


class Head(nn.Module):
    """Computes the paper's g: a linear layer on (J, offsets), then any hidden layers.

    Attributes:
        n_outputs: The number of outputs.
        n_layers: The number of hidden layers, each followed by a ReLU.
        width: The number of units in each hidden layer.
        dtype: The type of the computation.
    """

    n_outputs: int
    n_layers: int = 0
    width: int = 256
    dtype: DType = None

    @nn.compact
    def __call__(
        self, coefficients: jax.Array, offsets: jax.Array, kernel: jax.Array, train: bool = False
    ) -> jax.Array:
        """Maps each row's Jacobian, which is `coefficients @ kernel.T`, and offsets to outputs.

        Args:
            coefficients: C, [rows, depth, depth].
            offsets: a − J·x, [rows, depth].
            kernel: Wᵀ, [features, depth].
            train: Unused here. A head that takes this one's place may need it.

        Returns:
            The outputs, [rows, n_outputs].
        """
        n_features, depth = kernel.shape
        first_width, *later_widths = [self.width] * self.n_layers + [self.n_outputs]
        uniform = fan_in_uniform(depth * (n_features + 1))
        on_gradients, on_offsets, bias = cast(
            self.dtype,
            self.param("gradient_kernel", uniform, (depth, first_width, n_features)),
            self.param("offset_kernel", uniform, (depth, first_width)),
            self.param("head_bias", uniform, (first_width,)),
        )
        # The layer's weights are multiplied by W once for the batch, so J is never formed.
        on_coefficients = jnp.matmul(on_gradients, kernel, precision=EXACT)  # [depth, width, depth]
        hidden = jnp.einsum("ihk,rik->rh", on_coefficients, coefficients, precision=EXACT)
        hidden += jnp.matmul(offsets, on_offsets, precision=EXACT) + bias

        uniform = fan_in_uniform(self.width)
        for i, width in enumerate(later_widths):
            layer = nn.Dense(
                width,
                kernel_init=uniform,
                bias_init=uniform,
                dtype=self.dtype,
                precision=EXACT,
                name=f"head_{i}",
            )
            hidden = layer(nn.relu(hidden))
        return hidden


class LCN(_ReluNetwork):
    """Computes g(J, a − J·x), where the head g sees each neuron's gradient and offset, never x.

    The output is constant wherever the same ReLUs are on, so the network is an oblique decision
    tree, and `network_to_tree` writes it out as one.

    Attributes:
        n_features: The number of input features.
        n_outputs: The number of logits or regression outputs.
        depth: The number of neurons, which is the depth of the tree.
        dropconnect: The probability that training drops a weight, drawn for each row from the
            random stream "dropout".
        negative_slope: The slope of the ReLU below zero.
        smooth: Whether softplus takes the place of ReLU, in prediction too. This is ALCN.
        head_layers: The number of hidden layers in the head.
        head_width: The number of units in each of them.
        head: The class of the head, called as `Head` is.
        dtype: The type of the computation. The parameters stay float32.

    Example:
        >>> network = LCN(n_features=20, n_outputs=2, depth=4)
        >>> variables = network.init(jax.random.key(0), jnp.zeros((1, 20)))
        >>> network.apply(variables, jnp.ones((5, 20))).shape
        (5, 2)
    """

    smooth: bool = False
    head_layers: int = 0
    head_width: int = 256
    head: Callable[..., nn.Module] = Head
    dtype: DType = None

    def setup(self) -> None:
        """Declares the neurons and the head, whose parameters lie side by side."""
        super().setup()
        sizes = {"n_layers": self.head_layers, "width": self.head_width}
        self.g = make_part(self.head, n_outputs=self.n_outputs, dtype=self.dtype, **sizes)
        nn.share_scope(self, self.g)

    def __call__(
        self, inputs: Inputs, train: bool = False, hardness: Hardness | None = None
    ) -> jax.Array:
        """Returns the logits or regression outputs.

        σ′ of a ReLU is a step, whose true derivative is zero and would never move a split. By
        default the output is the tree's, and gradients pass each step as if it were a sigmoid
        (a straight-through estimator). The paper instead raises `hardness` over the epochs.

        Args:
            inputs: [rows, features], or `SparseRows`.
            train: Whether DropConnect and `hardness` are applied.
            hardness: λ in σ = λ·ReLU + (1 − λ)·softplus. Outside training it counts as 1. With
                any number here, all derivatives are the true ones.

        Returns:
            The outputs, [rows, n_outputs].
        """
        if self.smooth:
            hardness = 0.0
        elif hardness is not None and not train:
            hardness = 1.0
        forward = self.run(inputs, train, hardness)
        return self.g(forward.coefficients, forward.offsets, self.neurons.kernel, train)

    def jacobian(self, inputs: Inputs) -> jax.Array:
        """Returns J = ∂a/∂x: [rows, depth, features]."""
        forward = self.run(inputs, False, 0.0 if self.smooth else 1.0)
        return jnp.matmul(forward.coefficients, self.neurons.kernel.T, precision=EXACT)

    def embed(self, inputs: Inputs) -> jax.Array:
        """Returns all that the head sees of each row: C's lower triangle, then the offsets."""
        forward = self.run(inputs, False, 0.0 if self.smooth else 1.0)
        return jnp.hstack([forward.coefficients[:, *np.tril_indices(self.depth)], forward.offsets])

    def lookup(self, patterns: jax.Array) -> jax.Array:
        """Returns the output in the regions with these activation patterns, [regions, depth]."""
        kernel, lateral, bias = self.neurons
        identity = jnp.eye(self.depth)
        slopes = jnp.where(patterns, 1.0, self.negative_slope)[..., None]
        # With σ′ known, the dynamic program is  C = diag(σ′)·(I + V·C),  and the offsets are C·b.
        coefficients = jax.scipy.linalg.solve_triangular(
            identity - slopes * lateral, slopes * identity, lower=True
        )
        return self.g(coefficients, jnp.matmul(coefficients, bias, precision=EXACT), kernel, False)


class LLN(_ReluNetwork):
    """Computes an ordinary linear output on (x, a) of LCN's neurons: a locally linear network.

    Attributes:
        n_features: The number of input features.
        n_outputs: The number of logits or regression outputs.
        depth: The number of neurons.
        dropconnect: The probability that training drops a weight, drawn for each row from the
            random stream "dropout".
        negative_slope: The slope of the ReLU below zero.
        dtype: The type of the computation. The parameters stay float32.
    """

    dtype: DType = None

    def setup(self) -> None:
        """Declares the neurons and the linear output."""
        super().setup()
        uniform = fan_in_uniform(self.n_features + self.depth)
        self.input_kernel, self.neuron_kernel, self.head_bias = cast(
            self.dtype,
            self.param("input_kernel", uniform, (self.n_features, self.n_outputs)),
            self.param("neuron_kernel", uniform, (self.depth, self.n_outputs)),
            self.param("head_bias", uniform, (self.n_outputs,)),
        )

    def __call__(self, inputs: Inputs, train: bool = False) -> jax.Array:
        """Returns the logits or regression outputs.

        Args:
            inputs: [rows, features], or `SparseRows`.
            train: Whether DropConnect is applied.

        Returns:
            The outputs, [rows, n_outputs].
        """
        from_neurons = project(self.run(inputs, train).activations, self.neuron_kernel)
        return project(self.cast_inputs(inputs), self.input_kernel) + from_neurons + self.head_bias

    def embed(self, inputs: Inputs) -> jax.Array:
        """Returns the activations a: [rows, depth]."""
        return self.run(inputs).activations


def jacobian(network: LCN, variables: VariableDict, inputs: Inputs) -> jax.Array:
    """Returns every neuron's gradient with respect to the inputs, from one forward pass.

    Args:
        network: The module.
        variables: Its variables, as `network.init` gives them.
        inputs: [rows, features], or `SparseRows`.

    Returns:
        The Jacobian J, [rows, depth, features].
    """
    return jnp.asarray(network.apply(variables, inputs, method="jacobian"))
