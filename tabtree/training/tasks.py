"""The kinds of target. Each has its loss, its output function and its scores."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.special

from tabtree._utils.names import find
from tabtree.data.encoding.layout import TaskKind
from tabtree.errors import InputError
from tabtree.training.losses import NAMED_LOSSES, NamedLoss
from tabtree.training.scoring import metrics

Loss = Callable[[jax.Array, jax.Array], jax.Array]
_TINY = 1e-37  # float32 ends about here


@dataclass(frozen=True)
class Task(abc.ABC):
    """Holds what a model must know about the targets.

    Attributes:
        n_outputs: The number of classes, labels or regression targets.
        custom_loss: The setting `loss` if that is a function, which replaces `usual_losses`.
        named_loss: The setting `loss` if that is one of `NAMED_LOSSES`. A regression then has it
            as its usual loss, and takes its output function and its scores from it.
        kind: "classification", "regression", "multilabel" or "multioutput".
        gives_probabilities: Whether the outputs are probabilities, and not standardised values.
        has_labels: Whether each output is a two-class task of its column.
    """

    n_outputs: int
    custom_loss: Loss | None = None
    named_loss: NamedLoss | None = None

    kind: ClassVar[TaskKind]
    gives_probabilities: ClassVar[bool] = True
    has_labels: ClassVar[bool] = False

    @abc.abstractmethod
    def usual_losses(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        """Returns the loss for each target, shaped like `targets`, from logits [rows, outputs]."""

    @abc.abstractmethod
    def outputs(self, logits: jax.Array) -> jax.Array:
        """Turns logits [rows, outputs] into probabilities or standardised values."""

    @abc.abstractmethod
    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns the built-in scores that are defined on these rows, without masked targets."""

    @abc.abstractmethod
    def losses_of_outputs(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns `usual_losses` for predictions that are already made, on the host in float64.

        Args:
            outputs: Probabilities or standardised values, [rows, outputs].
            targets: The encoded targets.

        Returns:
            The losses, shaped like `targets`. That of a masked target, or of a class that training
            did not see, is NaN.
        """

    def require_valid(self, targets: np.ndarray) -> None:
        """Raises an `InputError` if the loss is not defined for some of these encoded targets."""
        if self.named_loss is not None:
            self.named_loss.require_valid(targets)

    def as_columns(self, targets: np.ndarray) -> np.ndarray:
        """Returns the outputs that a perfect model would give, [rows, outputs]."""
        return targets

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Inverts `outputs`, on the host and in float64."""
        return np.asarray(outputs, np.float64)

    def from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Does what `outputs` does, on the host."""
        return logits

    def constant(self, targets: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Returns the best prediction that looks at no feature, [outputs]."""
        columns = self.as_columns(targets).astype(np.float64)
        counted = ~np.isnan(columns) * (1 if weights is None else weights[:, None])
        return np.nansum(columns * counted, axis=0) / np.maximum(counted.sum(axis=0), 1e-300)

    @property
    def n_labels(self) -> int:
        """The number of models that it takes, of a kind that learns one target."""
        return self.n_outputs if self.has_labels else 1

    @property
    def of_one_label(self) -> "Task":
        """The task of each of those `n_labels` models."""
        return Classification(2) if self.has_labels else self

    def loss(self, logits: jax.Array, targets: jax.Array, weights: jax.Array) -> jax.Array:
        """Returns Σ weights × losses. `weights` is shaped like `targets`, and 0 if masked."""
        if self.custom_loss is None:
            return jnp.sum(weights * self.usual_losses(logits, targets))
        if self.has_labels:  # a loss of the whole row must not learn from its masked labels
            logits = jnp.where(weights > 0, logits, jax.lax.stop_gradient(logits))
        shapes = f"outputs {logits.shape} and targets {targets.shape}"
        try:
            losses = self.custom_loss(logits, targets)
        except (TypeError, ValueError) as error:
            raise InputError(f"The setting 'loss' fails on {shapes}: {error}") from error
        if jnp.shape(losses) == jnp.shape(targets):
            return jnp.sum(weights * losses)
        if jnp.shape(losses) != (len(targets),):
            raise InputError(
                f"The setting 'loss' must give one loss per row. From {shapes} it gave the shape "
                f"{jnp.shape(losses)}."
            )
        return jnp.sum(weights.sum(axis=1) * losses / jnp.maximum((weights > 0).sum(axis=1), 1))

    def mean_loss(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
        """Returns `loss` for predictions that are already made, weighted as in training.

        Args:
            outputs: Probabilities or standardised values, [rows, outputs].
            targets: The encoded targets. Masked ones and classes unseen in training do not count.
            weights: The rows' weights, [rows].
        """
        if targets.dtype.kind == "i":
            known = (targets >= 0) & (targets < self.n_outputs)
        else:
            known = ~np.isnan(targets)
        label_weights = (known.T * weights).T
        totals = label_weights.sum(axis=0)
        label_weights = label_weights / np.where(totals > 0, totals, 1)
        logits = jnp.asarray(self.to_logits(outputs), jnp.float32)
        known_targets = jnp.asarray(np.where(known, targets, 0))
        return float(self.loss(logits, known_targets, jnp.asarray(label_weights, jnp.float32)))


class Classification(Task):
    """Predicts one class for each row. Targets are class numbers [rows]; −1 masks one."""

    kind = "classification"

    def usual_losses(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        """Returns the softmax cross-entropy of each row."""
        # A one-hot product, because the gradient of a gather is a slow scatter.
        return optax.softmax_cross_entropy(logits, jax.nn.one_hot(targets, self.n_outputs))

    def outputs(self, logits: jax.Array) -> jax.Array:
        """Returns the softmax of the logits."""
        return jax.nn.softmax(logits)

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns the accuracy, the log loss and, for two classes, the AUC."""
        known = targets >= 0
        return metrics.class_scores(outputs[known], targets[known], weights[known])

    def losses_of_outputs(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns −log of each row's probability of its class."""
        known = (targets >= 0) & (targets < self.n_outputs)
        of_true_class = outputs[np.arange(len(targets)), np.where(known, targets, 0)]
        return np.where(known, -self.to_logits(of_true_class), np.nan)

    def as_columns(self, targets: np.ndarray) -> np.ndarray:
        """Returns the classes one-hot."""
        return np.eye(self.n_outputs)[targets]

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the log-probabilities."""
        return np.log(np.maximum(outputs, _TINY, dtype=np.float64))

    def from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Returns the softmax of the logits, on the host."""
        return scipy.special.softmax(logits, axis=-1)


class Regression(Task):
    """Predicts a number. Targets are standardised values [rows, 1]; NaN masks one.

    Under a named loss they are standardised by its `units`, and not by their mean and deviation.
    """

    kind: ClassVar[TaskKind] = "regression"
    gives_probabilities = False

    def usual_losses(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        """Returns the squared errors, or the named loss."""
        if self.named_loss is not None:
            return self.named_loss.losses(logits, targets)
        return jnp.square(logits - targets)

    def outputs(self, logits: jax.Array) -> jax.Array:
        """Returns the network's values as they are, or under a log link their exponentials."""
        return logits if self.named_loss is None else self.named_loss.outputs(logits)

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Inverts `outputs`, on the host and in float64."""
        outputs = np.asarray(outputs, np.float64)
        return outputs if self.named_loss is None else self.named_loss.to_logits(outputs)

    def from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Does what `outputs` does, on the host."""
        return logits if self.named_loss is None else self.named_loss.outputs(logits)

    def losses_of_outputs(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the squared errors, or the named loss."""
        logits, targets = self.to_logits(outputs), targets.astype(np.float64)
        if self.named_loss is not None:
            return self.named_loss.losses(logits, targets)
        return np.square(logits - targets)

    def constant(self, targets: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Returns each target's mean, or the statistic that the named loss learns, [outputs]."""
        constants = super().constant(targets, weights)
        if self.named_loss is not None:
            weights = np.ones(len(targets)) if weights is None else weights
            constants[has_targets(targets, weights)] = [
                self.named_loss.constant(column, column_weights)
                for _, column, column_weights in known_columns(targets, targets, weights)
            ]
        return constants

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns R², the RMSE in the user's units, the loss and any scores of the named loss.

        Each is the mean over the outputs.
        """
        spreads = np.broadcast_to(spread, self.n_outputs)[has_targets(targets, weights)].tolist()
        pairs = zip(known_columns(outputs, targets, weights), spreads, strict=True)
        return metrics.mean_scores([self._scores_of_one(column, s) for column, s in pairs])

    def _scores_of_one(self, column: "Column", spread: float) -> dict[str, float]:
        scores, loss = metrics.regression_scores(*column, spread), self.named_loss
        if loss is None:
            return scores
        return loss.scores(*column, spread) | scores | {"loss": loss.mean(*column)}


class Multioutput(Regression):
    """Predicts several numbers. Targets are [rows, outputs], each standardised by itself."""

    kind = "multioutput"


class Multilabel(Task):
    """Predicts several yes-or-no labels. Targets are 0 or 1, [rows, labels]; NaN masks one."""

    kind = "multilabel"
    has_labels = True

    def usual_losses(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        """Returns the binary cross-entropy of each label."""
        return optax.sigmoid_binary_cross_entropy(logits, targets)

    def outputs(self, logits: jax.Array) -> jax.Array:
        """Returns the sigmoid of the logits."""
        return jax.nn.sigmoid(logits)

    def to_logits(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the log-odds."""
        return scipy.special.logit(np.clip(outputs, _TINY, 1 - 2**-25, dtype=np.float64))

    def from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Returns the sigmoid of the logits, on the host."""
        return scipy.special.expit(logits)

    def losses_of_outputs(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the binary cross-entropy of each label."""
        logits = self.to_logits(outputs)
        return np.logaddexp(0, logits) - targets * logits

    def scores(
        self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
    ) -> dict[str, float]:
        """Returns the two-class scores, averaged over the labels."""
        labels = (two_classes(*column) for column in known_columns(outputs, targets, weights))
        return metrics.mean_scores([metrics.class_scores(*label) for label in labels])


TASKS: dict[TaskKind, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "multilabel": Multilabel,
    "multioutput": Multioutput,
}
Column = tuple[np.ndarray, np.ndarray, np.ndarray]  # outputs, targets and weights


def known_columns(
    outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> Iterator[Column]:
    """Yields the outputs, targets and weights of each output, on the rows that have its target."""
    for output in np.flatnonzero(has_targets(targets, weights)):
        known = ~np.isnan(targets[:, output])
        yield outputs[known, output], targets[known, output], weights[known]


def has_targets(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns for each output whether any row with a weight has its target, bool [outputs]."""
    return (~np.isnan(targets[weights > 0])).any(axis=0)


def two_classes(probs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Column:
    """Restates one label as a two-class task, from its probabilities [rows] of being true."""
    return np.stack([1 - probs, probs], axis=1), labels.astype(np.int32), weights


def find_loss(name: str) -> Loss | None:
    """Returns one of `optax.losses`, or any function by its dotted name.

    One of `NAMED_LOSSES` gives None, since it is the task's `named_loss` and no function.
    """
    if name in NAMED_LOSSES:
        return None
    from_optax = {
        n: value for n, value in vars(optax.losses).items() if callable(value) and n[0] != "_"
    }
    short_names = dict.fromkeys(NAMED_LOSSES) | from_optax  # so that a typo is pointed to either
    if not callable(loss := find("loss", name, short_names)):
        raise InputError(f"The loss {name!r} is not a function.")
    return loss
