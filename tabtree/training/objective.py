"""What a gradient model hands to the training loop."""

import abc
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from tabtree.layers.noise import without_noise
from tabtree.training import devices
from tabtree.training.prediction import map_chunks
from tabtree.training.problem import Rows, Variables


class Batch(NamedTuple):
    inputs: Any
    targets: jax.Array  # a masked label is 0 here, and has the weight 0
    # Shaped like `targets`. The sum of weights × losses is the batch's mean loss.
    weights: jax.Array
    real: jax.Array  # bool [rows]; False marks padding, which batch statistics must leave out


@dataclass(frozen=True)
class Objective(abc.ABC):
    """Subclasses are frozen dataclasses. Equal objectives share one compilation."""

    @abc.abstractmethod
    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """The batch's loss, and the collections that the step changed, such as batch statistics.

        Only `variables["params"]` is trained. `progress` is epoch / epochs, counting from 1.
        """

    @abc.abstractmethod
    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        """[rows, outputs]: probabilities, or standardised regression values."""

    def predict(self, variables: Variables, inputs: Any) -> np.ndarray:
        """`outputs` for any number of rows."""
        return self.by_row(self.over_rows(type(self).outputs, variables, inputs), inputs)

    def by_row(self, outputs: np.ndarray, inputs: Any) -> np.ndarray:
        """For a model whose inputs hold several of the user's rows in each of theirs."""
        return outputs

    def over_rows(self, function: Callable, variables: Variables, inputs: Any) -> np.ndarray:
        """`function(self, variables, chunk)`, compiled, for any number of rows."""
        if isinstance(jax.tree.leaves(inputs)[0], jax.core.Tracer):  # the model is being exported
            return function(self, jax.tree.map(jax.numpy.asarray, variables), inputs)
        compiled = partial(
            apply_to_chunk, function, self.without_noise(), devices.to_devices(variables)
        )
        return map_chunks(compiled, inputs, self.chunk_rows)

    def without_noise(self) -> Self:
        """So that runs which differ in a dropout rate predict with one compilation."""
        network = getattr(self, "network", None)
        is_ours = type(self).__module__.startswith("tabtree.")
        if not is_ours or (quiet := without_noise(network)) is network:
            return self
        return dataclasses.replace(self, network=quiet)  # type: ignore[call-arg]

    def restrained(self, params: Any, moved: Any) -> Any:
        """The parameters after a step, for a model in which some learn more slowly than others."""
        return moved

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """A step that is not gradient descent, run before each epoch, counting from 1."""
        return variables

    def places_before_epoch(self, train: Rows) -> Any:
        """Arrays of row numbers, with −1 for padding, for `start_epoch`; or None to do without."""
        return None

    def start_epoch(self, variables: Variables, data: Rows, places: Any, epoch: Any) -> Variables:
        """`before_epoch`, compiled, on rows that are on the device. The host then never waits."""
        return variables

    def for_padding(self) -> Self | None:
        """The same, for variables of any size that are padded with zeros, if it can ignore those.

        Runs whose variables differ in size then share a stack.
        """
        return None

    @property
    def one_at_a_time(self) -> tuple[str, int] | None:
        """The name and size of an ensemble of which each step trains one member, drawn at random.

        The members' variables lie under that name, stacked on their first axis. `loss` then sees
        an ensemble of one, and the optimiser touches only that member's parameters and moments.
        """
        return None

    @property
    def chunk_rows(self) -> int:
        """How many rows are predicted at a time."""
        return 256


@partial(jax.jit, static_argnums=(0, 1))
def apply_to_chunk(
    function: Callable, objective: Objective, variables: Variables, inputs: Any
) -> Any:
    return devices.replicate(function(objective, variables, devices.split_rows(inputs)))
