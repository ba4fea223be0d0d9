"""An SVM on the random walk kernel (Gärtner, Flach and Wrobel, 2003), cut at k steps.

k(G, G′) = Σ_{l ≤ k} λˡ · (pairs of walks of l steps, one in each graph, with the same labels)
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse

from tabtree._utils.settings import Natural, Positive, settings
from tabtree.models.baselines.shared import graph_kernels as shared


@settings
class Config(shared.KernelConfig):
    """Holds the settings of the random walk kernel.

    Attributes:
        n_steps: The greatest length k of a walk. If labels are many, memory grows as the degree to
            this power.
        decay: The factor λ by which each further step weighs less.
    """

    n_steps: Natural = 3
    decay: Positive = 0.1

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"n_steps": "1..4", "decay": "log:0.001..1", "c": "log:0.01..1000"}


def walks(
    config: Config, adjacency: scipy.sparse.csr_array, labels: np.ndarray
) -> Iterator[shared.Counts]:
    """Yields, for each length, how many walks with each sequence of labels end at each vertex."""
    counts = shared.Counts(np.arange(len(labels)), labels, np.ones(len(labels)))
    yield counts
    for _ in range(config.n_steps):
        sequences, columns = np.unique(counts.patterns, return_inverse=True)
        shape = len(labels), len(sequences)
        ending = scipy.sparse.csr_array((counts.amounts, (counts.vertices, columns)), shape)
        longer = (adjacency @ ending).tocoo()
        patterns = shared.scrambled(shared.scrambled(sequences[longer.col]) + labels[longer.row])
        counts = shared.Counts(longer.row, patterns, longer.data * config.decay**0.5)
        yield counts


fit = partial(shared.fit_kernel, walks)
predict = partial(shared.predict_kernel, walks)
