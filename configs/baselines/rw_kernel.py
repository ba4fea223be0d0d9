"""The random walk kernel, to check an installation. The tests use it too.

tabtree run baselines/rw_kernel
"""

from ml_collections import ConfigDict

from tabtree.configs.baselines._base import config


def get_config() -> ConfigDict:
    """Returns the settings of this run."""
    return config("rw_kernel", {"name": "synthetic/source_walks"}, {"n_steps": 2, "c": 1000.0})
