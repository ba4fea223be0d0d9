"""What a gradient model hands to the training loop."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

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
        return self.over_rows(type(self).outputs, variables, inputs)

    def over_rows(self, function: Callable, variables: Variables, inputs: Any) -> np.ndarray:
        """`function(self, variables, chunk)`, compiled, for any number of rows."""
        on_chunk = partial(_on_chunk, function, self, devices.to_devices(variables))
        return map_chunks(on_chunk, inputs, self.chunk_rows)

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """A step that is not gradient descent, run before each epoch, counting from 1."""
        return variables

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
def _on_chunk(function: Callable, objective: Objective, variables: Variables, inputs: Any) -> Any:
    return devices.replicate(function(objective, variables, devices.split_rows(inputs)))
