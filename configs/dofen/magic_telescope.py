"""DOFEN with the paper's settings on the Tabular Benchmark's MagicTelescope.

    tabtree run dofen/magic_telescope

`docs/dofen.md` has its score. Any other set of the benchmark is one override away:

    tabtree run dofen/magic_telescope --config.data.name=tabular_benchmark/reg_cat/diamonds
"""

from ml_collections import ConfigDict

from tabtree.configs.dofen._base import config


def get_config() -> ConfigDict:
    """Returns the config of the paper's settings, on the first split."""
    return config({"name": "tabular_benchmark/clf_num/MagicTelescope", "split": 0}, {})
