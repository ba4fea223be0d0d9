"""The Weisfeiler–Lehman kernel, to check an installation. The tests use it too.

tabtree run baselines/wl_kernel
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config(
        "wl_kernel", {"name": "synthetic/red_isolated_vertex"}, {"n_iterations": 1, "c": 100.0}
    )
