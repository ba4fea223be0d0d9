"""Locally constant networks, as the paper has them. Each layer is one neuron, and sees all before:

    z_i = W_i·x + Σ_{k<i} V_ik·a_k + b_i        a_i = σ(z_i)
    ∇a_i = σ′(z_i) · (W_i + Σ_{k<i} V_ik·∇a_k)        the dynamic program for the Jacobian J
    y = g(J, a − J·x)        under ReLU both are constant within a region, so y is a tree

Every ∇a_i is a mix of the rows of W. So the program carries C in J = C·W, which is depth × depth
for a row however many features there are.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.modules import cast, make_part
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.precision import EXACT


class SparseRows(NamedTuple):
    """Rows by their non-zeros, padded with the value 0. Both arrays are [rows, width]."""

    indices: jax.Array
    values: jax.Array


Inputs = jax.Array | SparseRows


class Neurons(NamedTuple):
    kernel: jax.Array  # Wᵀ: [features, neurons]
    lateral: jax.Array  # V: [neurons, neurons], zero where k does not feed i
    bias: jax.Array  # b: [neurons]


class Pass(NamedTuple):
    pre_activations: jax.Array  # z: [rows, neurons]
    activations: jax.Array  # a: [rows, neurons]
    coefficients: jax.Array  # C: [rows, neurons, neurons]
    offsets: jax.Array  # a − J·x: [rows, neurons]


def declare_neurons(
    module: nn.Module, n_features: int, widths: tuple[int, ...], dtype: Any
) -> Neurons:
    """Adds the parameters of layers that each see the inputs and all earlier layers."""
    layer = np.repeat(np.arange(len(widths)), widths)
    feeds = layer[:, None] > layer  # [to, from]
    bound = ((n_features + feeds.sum(axis=1)) ** -0.5).astype(np.float32)  # PyTorch's default

    def uniform(scale: np.ndarray) -> Callable[..., jax.Array]:
        return lambda key, shape: scale * jax.random.uniform(key, shape, jnp.float32, -1, 1)

    kernel = module.param("kernel", uniform(bound), (n_features, len(layer)))
    lateral = module.param("lateral", uniform(bound[:, None] * feeds), feeds.shape) * feeds
    return Neurons(*cast(dtype, kernel, lateral, module.param("bias", uniform(bound), layer.shape)))


def products(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """Each x_d·W_id: [rows, features or non-zeros, outputs]."""
    if isinstance(inputs, SparseRows):
        return kernel[inputs.indices] * inputs.values[..., None]
    return inputs[..., None] * kernel


def project(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """x·kernel: [rows, outputs]."""
    if isinstance(inputs, SparseRows):
        return products(inputs, kernel).sum(axis=1)
    return jnp.matmul(inputs, kernel, precision=EXACT)


class _OneNeuronALayer(nn.Module):
    n_features: int
    n_outputs: int
    depth: int = 12
    dropconnect: float = 0.0  # in training, from the random stream "dropout"
    negative_slope: float = 0.0

    def setup(self) -> None:
        self.neurons = declare_neurons(self, self.n_features, (1,) * self.depth, self.dtype)

    def activation(self, z: jax.Array, hardness: jax.Array | float) -> jax.Array:
        """σ = λ·ReLU + (1 − λ)·softplus, with λ = `hardness`, and leaky by `negative_slope`."""
        value = hardness * jnp.where(z >= 0, z, 0) + (1 - hardness) * nn.softplus(z)
        return self.negative_slope * z + (1 - self.negative_slope) * value.astype(z.dtype)

    def run(self, inputs: Inputs, train: bool = False, hardness: jax.Array | float = 1.0) -> Pass:
        """One pass over the neurons gives their values and their gradients together."""
        inputs, (kernel, lateral, bias) = self.checked(inputs), self.neurons
        from_inputs = project(inputs, kernel) + bias  # W·x + b: [rows, neurons]
        n_rows, dtype = from_inputs.shape[0], from_inputs.dtype

        # DropConnect gives each row its own W and V, for z. The gradients keep the whole ones.
        is_noisy = train and is_on(self.dropconnect)
        if is_noisy:
            key, terms = self.make_rng("dropout"), products(inputs, kernel)
            kept = drop_mask(key, terms.shape, self.dropconnect).astype(dtype)
            noisy_inputs = (terms * kept).sum(axis=1) + bias
            kept = drop_mask(key, (*lateral.shape, n_rows), self.dropconnect, first=terms.size)
            noisy_lateral = lateral[..., None] * kept.astype(dtype)  # [to, from, rows]

        def one_neuron(earlier: Pass, i: jax.Array) -> tuple[Pass, None]:
            def from_earlier(values: jax.Array) -> jax.Array:  # Σ_k V_ik·values_k
                return jnp.einsum("k,rk...->r...", lateral[i], values, precision=EXACT)

            z = whole_z = from_inputs[:, i] + from_earlier(earlier.activations)
            if is_noisy:
                z = noisy_inputs[:, i] + (noisy_lateral[i].T * earlier.activations).sum(axis=1)
            a, slope = jax.jvp(lambda z: self.activation(z, hardness), [z], [jnp.ones_like(z)])
            own = nn.one_hot(i, self.depth, dtype=dtype)
            coefficients = slope[:, None] * (own + from_earlier(earlier.coefficients))
            # a − ∇a·x by the same recursion. Under ReLU its first term is exactly zero.
            offset = (a - slope * whole_z) + slope * (bias[i] + from_earlier(earlier.offsets))
            found = Pass(z, a, coefficients, offset)
            return jax.tree.map(lambda every, one: every.at[:, i].set(one), earlier, found), None

        zeros = jnp.zeros_like(from_inputs)
        start = Pass(zeros, zeros, jnp.zeros((n_rows, self.depth, self.depth), dtype), zeros)
        return jax.lax.scan(one_neuron, start, jnp.arange(self.depth))[0]

    def pattern(self, inputs: Inputs) -> jax.Array:
        """Which ReLUs are on, which is the row's path through the tree: bool [rows, depth]."""
        return self.run(inputs).pre_activations >= 0

    def checked(self, inputs: Inputs) -> Inputs:
        if isinstance(inputs, SparseRows):
            return SparseRows(inputs.indices, *cast(self.dtype, inputs.values))
        if inputs.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {inputs.shape[1]}.")
        return cast(self.dtype, inputs)[0]


class Head(nn.Module):
    """g: a linear layer on (J, offsets), then `n_layers` times ReLU and linear."""

    n_outputs: int
    n_layers: int = 0
    width: int = 256
    dtype: Any = None

    @nn.compact
    def __call__(
        self, coefficients: jax.Array, offsets: jax.Array, kernel: jax.Array, train: bool = False
    ) -> jax.Array:
        """[rows, outputs]. The Jacobian, [rows, depth, features], is `coefficients @ kernel.T`."""
        (n_features, depth), widths = kernel.shape, [self.width] * self.n_layers + [self.n_outputs]
        uniform, shape = fan_in_uniform(depth * (n_features + 1)), (depth, widths[0], n_features)
        on_gradients, on_offsets, bias = cast(
            self.dtype,
            self.param("gradient_kernel", uniform, shape),
            self.param("offset_kernel", uniform, shape[:2]),
            self.param("head_bias", uniform, shape[1:2]),
        )
        # The layer meets W once per step, and not J once per row.
        on_coefficients = jnp.matmul(on_gradients, kernel, precision=EXACT)  # [depth, width, depth]
        hidden = jnp.einsum("ihk,rik->rh", on_coefficients, coefficients, precision=EXACT)
        hidden += jnp.matmul(offsets, on_offsets, precision=EXACT) + bias

        uniform = fan_in_uniform(self.width)
        for i, width in enumerate(widths[1:]):
            options: Any = {"kernel_init": uniform, "bias_init": uniform, "dtype": self.dtype}
            hidden = nn.Dense(width, name=f"head_{i}", **options)(nn.relu(hidden))
        return hidden


class LCN(_OneNeuronALayer):
    """g(J, a − J·x): a head that sees each neuron's gradient and offset, and never x itself.

    >>> network = LCN(n_features=20, n_outputs=2, depth=4)
    >>> variables = network.init(jax.random.key(0), jnp.zeros((1, 20)))
    >>> network.apply(variables, jnp.ones((5, 20))).shape
    (5, 2)

    Inputs are [rows, features], or `SparseRows`.
    """

    smooth: bool = False  # ALCN: softplus in place of ReLU, in prediction too
    head_layers: int = 0
    head_width: int = 256
    head: Callable[..., nn.Module] = Head
    dtype: Any = None  # of the computation; parameters stay float32

    def setup(self) -> None:
        super().setup()
        sizes = {"n_layers": self.head_layers, "width": self.head_width}
        self.g = make_part(self.head, n_outputs=self.n_outputs, dtype=self.dtype, **sizes)
        nn.share_scope(self, self.g)

    def __call__(
        self, inputs: Inputs, train: bool = False, hardness: jax.Array | float = 1.0
    ) -> jax.Array:
        """[rows, outputs]. `hardness` is the annealing's λ, and counts in training only."""
        found = self.run(inputs, train, 0.0 if self.smooth else hardness if train else 1.0)
        return self.g(found.coefficients, found.offsets, self.neurons.kernel, train)

    def jacobian(self, inputs: Inputs) -> jax.Array:
        """J = ∂a/∂x: [rows, depth, features]."""
        coefficients = self.run(inputs, False, 0.0 if self.smooth else 1.0).coefficients
        return jnp.matmul(coefficients, self.neurons.kernel.T, precision=EXACT)

    def embed(self, inputs: Inputs) -> jax.Array:
        """All that the head sees of a row: C's lower triangle, then the offsets."""
        found = self.run(inputs, False, 0.0 if self.smooth else 1.0)
        return jnp.hstack([found.coefficients[:, *np.tril_indices(self.depth)], found.offsets])

    def lookup(self, patterns: jax.Array) -> jax.Array:
        """The output in the regions with these activation patterns, bool [regions, depth]."""
        kernel, lateral, bias = self.neurons
        identity = jnp.eye(self.depth)
        slopes = jnp.where(patterns, 1.0, self.negative_slope)[..., None]
        # With σ′ given, the dynamic program is  C = diag(σ′)·(I + V·C),  and the offsets are C·b.
        coefficients = jax.scipy.linalg.solve_triangular(
            identity - slopes * lateral, slopes * identity, lower=True
        )
        return self.g(coefficients, jnp.matmul(coefficients, bias, precision=EXACT), kernel, False)


class LLN(_OneNeuronALayer):
    """The same ReLU network with an ordinary linear output on (x, a): locally linear."""

    dtype: Any = None

    def setup(self) -> None:
        super().setup()
        uniform = fan_in_uniform(self.n_features + self.depth)
        self.input_kernel, self.neuron_kernel, self.head_bias = cast(
            self.dtype,
            self.param("input_kernel", uniform, (self.n_features, self.n_outputs)),
            self.param("neuron_kernel", uniform, (self.depth, self.n_outputs)),
            self.param("head_bias", uniform, (self.n_outputs,)),
        )

    def __call__(self, inputs: Inputs, train: bool = False) -> jax.Array:
        from_neurons = self.run(inputs, train).activations @ self.neuron_kernel
        return project(self.checked(inputs), self.input_kernel) + from_neurons + self.head_bias

    def embed(self, inputs: Inputs) -> jax.Array:
        """a: [rows, depth]."""
        return self.run(inputs).activations


def jacobian(network: LCN, variables: Any, inputs: Inputs) -> jax.Array:
    """Every neuron's gradient in x, from one forward pass: [rows, depth, features]."""
    return jnp.asarray(network.apply(variables, inputs, method="jacobian"))
