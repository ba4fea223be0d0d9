"""What a gradient model hands to the training loop: its loss, and its outputs."""

import abc
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.layers.noise import without_noise
from tabtree.training import devices
from tabtree.training.prediction import map_chunks
from tabtree.training.problem import Rows, Variables


class Batch(NamedTuple):
    """Holds the rows of one training step.

    Attributes:
        inputs: Encoded rows. `dense_features` turns them into a matrix.
        targets: Class numbers [rows], or values [rows, outputs]. A masked target is 0 here, and has
            the weight 0.
        weights: Shaped like `targets`. The sum of weights × losses is the batch's mean loss.
        real: bool [rows], false for the rows that pad the batch. Batch statistics must leave those
            out.
    """

    inputs: PyTree
    targets: jax.Array
    weights: jax.Array
    real: jax.Array


@dataclass(frozen=True)
class Objective(abc.ABC):
    """Tells the training loop how to compute a model's loss and outputs.

    A subclass is a frozen dataclass, usually of a Flax module and a `Task`, so that equal
    objectives share one compilation. It must define `loss` and `outputs`, and gets `predict`. The
    other methods are hooks that few models need.
    """

    @abc.abstractmethod
    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the loss of a batch. The loop adds to it what the network sows into "losses".

        Args:
            variables: The network's variables. Only `variables["params"]` is trained.
            batch: The rows of this step.
            key: A random key for this step, as for dropout.
            progress: The epoch's number over the setting `epochs`, which rises to 1.

        Returns:
            The loss, a scalar; and the collections that the step changed, such as "batch_stats".
            That is what Flax's `apply` returns with `mutable=MUTABLE_IN_TRAINING`.
        """

    @abc.abstractmethod
    def outputs(self, variables: Variables, inputs: PyTree) -> jax.Array:
        """Returns probabilities or standardised values, [rows, outputs], for encoded rows."""

    def predict(self, variables: Variables, inputs: PyTree) -> np.ndarray:
        """Returns `outputs` for any number of rows, compiled and a chunk at a time.

        Args:
            variables: The network's variables.
            inputs: Encoded rows.

        Returns:
            Probabilities or standardised values, [rows, outputs].
        """
        return self.by_row(self.over_rows(type(self).outputs, variables, inputs), inputs)

    def over_rows(self, function: Callable, variables: Variables, inputs: PyTree) -> np.ndarray:
        """Returns `function(self, variables, chunk)` for all rows, compiled, a chunk at a time."""
        if isinstance(jax.tree.leaves(inputs)[0], jax.core.Tracer):  # the model is being exported
            return function(self, jax.tree.map(jax.numpy.asarray, variables), inputs)
        on_device = devices.to_devices(variables)
        compiled = partial(apply_to_chunk, function, self.without_noise(), on_device)
        return map_chunks(compiled, inputs, self.chunk_rows)

    @property
    def chunk_rows(self) -> int:
        """The number of rows that are predicted at a time."""
        return 256

    def by_row(self, outputs: np.ndarray, inputs: PyTree) -> np.ndarray:
        """Unpacks the outputs of a model that packs several of the user's rows into one input."""
        return outputs

    def without_noise(self) -> Self:
        """Returns it with dropout rates of zero, so that all rates predict with one compilation."""
        network = getattr(self, "network", None)
        is_built_in = type(self).__module__.startswith("tabtree.")
        noiseless = without_noise(network) if is_built_in else network
        if noiseless is network:
            return self
        return dataclasses.replace(self, network=noiseless)  # type: ignore[call-arg]

    def adjust_update(self, params: PyTree, new_params: PyTree, /) -> PyTree:
        """Returns the parameters after a step, from those before it and the optimiser's new ones.

        A model in which some parameters learn more slowly shortens their step here.
        """
        return new_params

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """Updates the variables before each epoch, on the host, by other means than gradients.

        Args:
            variables: The network's variables.
            train: All training rows.
            epoch: The number of the epoch that follows, counting from 1.

        Returns:
            The new variables.
        """
        return variables

    def start_epoch_rows(self, train: Rows) -> PyTree | None:
        """Returns the row indices that `start_epoch` reads, with −1 for padding.

        With None, the loop calls `before_epoch` instead. So it does if the rows are streamed.
        """
        return None

    def start_epoch(
        self, variables: Variables, data: Rows, row_indices: PyTree, epoch: jax.Array, /
    ) -> Variables:
        """Does what `before_epoch` does, but compiled for the device, so the host never waits."""
        return variables

    def for_padding(self) -> Self | None:
        """Returns this objective for variables that are padded with zeros, if it can ignore those.

        Runs whose variables differ in size can then train in one stack.
        """
        return None

    @property
    def sampled_ensemble(self) -> tuple[str, int] | None:
        """The name and size of an ensemble of which each step trains one member, drawn at random.

        The members' variables lie under that name, stacked on their first axis. `loss` then sees
        an ensemble of one, and the optimiser touches only that member's parameters and moments.
        """
        return None


@partial(jax.jit, static_argnums=(0, 1))
def apply_to_chunk(
    function: Callable, objective: Objective, variables: Variables, inputs: PyTree
) -> PyTree:
    """Returns `function(objective, variables, inputs)`, compiled, with rows split over devices."""
    return devices.replicate(function(objective, variables, devices.split_rows(inputs)))
