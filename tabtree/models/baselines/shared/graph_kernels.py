"""An SVM on a graph kernel that counts patterns: k(G, G′) = φ(G)·φ(G′) / (|φ(G)|·|φ(G′)|).

φ is written out, so the SVM is linear in it, and the model file needs no training graph. A pattern
is known by a 64-bit hash, which is the same in any set of graphs.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC, LinearSVR

from tabtree._utils.settings import Positive, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@settings
class KernelConfig(SteplessConfig):
    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")
    takes_graphs: ClassVar[bool] = True

    c: Positive = 10.0  # the SVM's


class Counts(NamedTuple):
    vertices: np.ndarray
    patterns: np.ndarray  # uint64
    amounts: np.ndarray


# From the config, the symmetric adjacency and the vertices' labels.
Counter = Callable[[Any, scipy.sparse.csr_array, np.ndarray], Iterator[Counts]]


def scrambled(values: np.ndarray) -> np.ndarray:
    """A bijection on uint64 with good avalanche, using the constants of SplitMix64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(multiplier)
    return values ^ (values >> np.uint64(31))


def fit_kernel(
    count: Counter, config: KernelConfig, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    graphs, targets, weights = problem.train
    if not isinstance(graphs, GraphSet):
        raise InputError("A graph kernel compares whole graphs. It cannot label vertices.")
    is_label: Any = np.isin(graphs.features, (0, 1)).all(axis=0)
    patterns, features = pattern_counts(count, config, graphs, is_label)
    options = {"C": config.c, "random_state": seed, "max_iter": 10_000}
    # A high C converges slowly, and by then its predictions have long stopped changing.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if problem.task.gives_probabilities:
            svm = LinearSVC(loss="hinge", **options).fit(features, targets, weights)
        else:
            svm = LinearSVR(**options).fit(features, targets[:, 0], weights)
    kernel = np.atleast_2d(svm.coef_).T.astype(np.float32)
    return {"is_label": is_label, "patterns": patterns, "kernel": kernel, "bias": svm.intercept_}


def predict_kernel(count: Counter, fitted: Fitted[Any], inputs: GraphSet) -> np.ndarray:
    """The SVM's margins stand for logits. `calibrate` makes probabilities of them."""
    known = fitted.variables
    patterns, features = pattern_counts(count, fitted.config, inputs, known["is_label"])
    _, ours, theirs = np.intersect1d(patterns, known["patterns"], True, return_indices=True)
    margins = features[:, ours] @ known["kernel"][theirs] + known["bias"]
    is_binary = margins.shape[1] < fitted.task.n_outputs
    return fitted.task.from_logits(np.hstack([-margins, margins]) if is_binary else margins)


def pattern_counts(
    count: Counter, config: Any, graphs: GraphSet, is_label: np.ndarray
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """The patterns that occur, and φ / |φ|. A vertex's label is its features of 0 and 1."""
    columns = np.flatnonzero(is_label).astype(np.uint64)
    labels = scrambled((graphs.features[:, is_label] > 0.5) @ scrambled(columns))
    found = count(config, graphs.adjacency + graphs.adjacency.T, labels)
    vertices, patterns, amounts = map(np.concatenate, zip(*found, strict=True))
    patterns, places = np.unique(patterns, return_inverse=True)
    owners = np.repeat(np.arange(len(graphs), dtype=np.int32), graphs.sizes)[vertices]
    shape = len(graphs), len(patterns)
    counts = scipy.sparse.csr_array((amounts, (owners, places.astype(np.int32))), shape)
    return patterns, normalize(counts)
