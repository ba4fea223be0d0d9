"""An SVM on the Weisfeiler–Lehman subtree kernel (Shervashidze et al., 2011)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse

from tabtree._utils.settings import Natural, settings
from tabtree.models.baselines.shared import graph_kernels as shared


@settings
class Config(shared.KernelConfig):
    """Holds the settings of the Weisfeiler–Lehman kernel.

    Attributes:
        n_iterations: How often the vertices are relabelled, which is the depth of the subtrees.
    """

    n_iterations: Natural = 5

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"n_iterations": "1..10", "c": "log:0.01..1000"}


def subtrees(
    config: Config, adjacency: scipy.sparse.csr_array, labels: np.ndarray
) -> Iterator[shared.Counts]:
    """Yields the vertices' labels after each iteration.

    A vertex's next label is a hash of its label and the multiset of its neighbours' labels.
    """
    for _ in range(config.n_iterations + 1):
        yield shared.Counts(np.arange(len(labels)), labels, np.ones(len(labels)))
        labels = shared.scrambled(labels + adjacency.astype(np.uint64) @ shared.scrambled(labels))


fit = partial(shared.fit_kernel, subtrees)
predict = partial(shared.predict_kernel, subtrees)
