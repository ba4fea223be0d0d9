"""Our side of the benchmark of LCN."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.layers.initialisers import initialise
from tabtree.models import lcn


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
    if case.startswith("jacobian"):
        return _jacobian(case, jnp.asarray(data["features"][:64], jnp.float32))
    examples = Examples(scipy.sparse.csr_array(data["features"]), data["classes"])
    return lambda: fit_model("lcn", lcn.Config(), "classification", examples)


def _jacobian(case: str, rows: jax.Array) -> Callable[[], object]:
    network = lcn.LCN(rows.shape[1], 2, depth=int(case.rpartition("_")[2]))
    variables = initialise(network, 0, rows)

    def activations(params: dict, row: jax.Array) -> jax.Array:
        values = jnp.zeros(network.depth)
        for i, from_inputs in enumerate(row @ params["kernel"] + params["bias"]):
            values = values.at[i].set(jax.nn.relu(from_inputs + params["lateral"][i] @ values))
        return values

    if "autodiff" in case:
        by_autodiff = jax.jit(jax.vmap(jax.jacrev(activations, argnums=1), (None, 0)))
        return lambda: by_autodiff(variables["params"], rows).block_until_ready()
    by_scan = jax.jit(lcn.jacobian, static_argnums=0)
    return lambda: by_scan(network, variables, rows).block_until_ready()
