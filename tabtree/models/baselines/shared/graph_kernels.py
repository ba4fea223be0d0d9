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
    """Holds the settings that the graph kernels share.

    Attributes:
        c: The SVM's C. A higher one regularises less.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")
    takes_graphs: ClassVar[bool] = True

    c: Positive = 10.0


class Counts(NamedTuple):
    """Holds the patterns found at some vertices, in arrays of one length.

    Attributes:
        vertices: The vertex at which a pattern was found.
        patterns: The pattern's hash, as uint64.
        amounts: How much it adds to its graph's φ.
    """

    vertices: np.ndarray
    patterns: np.ndarray
    amounts: np.ndarray


# Finds patterns, given the kernel's settings, the symmetric adjacency and the vertices' labels.
PatternFinder = Callable[[Any, scipy.sparse.csr_array, np.ndarray], Iterator[Counts]]


def scrambled(values: np.ndarray) -> np.ndarray:
    """Returns a hash of each uint64, by a bijection with the constants of SplitMix64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(multiplier)
    return values ^ (values >> np.uint64(31))


def fit_kernel(
    find: PatternFinder, config: KernelConfig, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    """Fits the SVM, and returns the training graphs' patterns with its weight for each."""
    graphs, targets, weights = problem.train
    if not isinstance(graphs, GraphSet):
        raise InputError("A graph kernel compares whole graphs. It cannot label vertices.")
    is_label = np.asarray(np.isin(graphs.features, (0, 1)).all(axis=0))
    patterns, features = pattern_counts(find, config, graphs, is_label)
    options = {"C": config.c, "random_state": seed, "max_iter": 10_000}
    if problem.task.gives_probabilities:
        svm = LinearSVC(loss="hinge", **options)
    else:
        svm, targets = LinearSVR(**options), targets[:, 0]
    # The solver reads its rows thousands of times, so it gets them in the smaller of two forms.
    fit = fit_in_span if features.nnz > len(graphs) ** 2 else fit_on_patterns
    # A high C converges slowly, and by then its predictions have long stopped changing.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel = fit(svm, features, targets, weights).astype(np.float32)
    return {"is_label": is_label, "patterns": patterns, "kernel": kernel, "bias": svm.intercept_}


def fit_on_patterns(
    svm: LinearSVC | LinearSVR,
    features: scipy.sparse.csr_array,
    targets: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """Fits the SVM to Φ, [graphs, patterns], and returns its weights, [patterns, outputs]."""
    return np.atleast_2d(svm.fit(features, targets, weights).coef_).T


def fit_in_span(
    svm: LinearSVC | LinearSVR,
    features: scipy.sparse.csr_array,
    targets: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """Does what `fit_on_patterns` does, with no more columns than graphs.

    An SVM sees only the products ΦΦᵀ = UΛUᵀ, which the rows of UΛ^½ have too. Its weights v on
    those rows are the weights ΦᵀUΛ^−½·v on the patterns.
    """
    values, vectors = np.linalg.eigh((features @ features.T).toarray())
    is_kept = values > 1e-12 * values.max()  # equal graphs leave eigenvalues of zero
    roots, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept]
    in_span = np.atleast_2d(svm.fit(vectors * roots, targets, weights).coef_).T
    return features.T @ (vectors / roots @ in_span)


def predict_kernel(find: PatternFinder, fitted: Fitted[Any], inputs: GraphSet) -> np.ndarray:
    """Returns the prediction for each graph, [graphs, outputs].

    The SVM's margins stand for logits. `calibrate` makes true probabilities of them.
    """
    svm = fitted.variables
    patterns, features = pattern_counts(find, fitted.config, inputs, svm["is_label"])
    _, in_inputs, in_model = np.intersect1d(patterns, svm["patterns"], True, return_indices=True)
    margins = features[:, in_inputs] @ svm["kernel"][in_model] + svm["bias"]
    is_binary = margins.shape[1] < fitted.task.n_outputs
    return fitted.task.from_logits(np.hstack([-margins, margins]) if is_binary else margins)


def pattern_counts(
    find: PatternFinder, config: KernelConfig, graphs: GraphSet, is_label: np.ndarray
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Counts the patterns in each graph.

    Args:
        find: Finds the kernel's patterns.
        config: The kernel's settings.
        graphs: The graphs.
        is_label: Which features, all of them 0 or 1, make up a vertex's label, [features].

    Returns:
        The sorted hashes of the patterns that occur, and φ / |φ|, [graphs, patterns].
    """
    label_features = np.flatnonzero(is_label).astype(np.uint64)
    labels = scrambled((graphs.features[:, is_label] > 0.5) @ scrambled(label_features))
    parts = find(config, graphs.adjacency + graphs.adjacency.T, labels)
    vertices, patterns, amounts = map(np.concatenate, zip(*parts, strict=True))
    patterns, columns = np.unique(patterns, return_inverse=True)
    rows = np.repeat(np.arange(len(graphs), dtype=np.int32), graphs.sizes)[vertices]
    shape = len(graphs), len(patterns)
    counts = scipy.sparse.csr_array((amounts, (rows, columns.astype(np.int32))), shape)
    return patterns, normalize(counts)
