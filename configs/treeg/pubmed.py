"""TREE-G on the vertices of Pubmed.

    tabtree run treeg/pubmed

Test accuracy: about 0.74.
The paper has 0.780.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "model_name": "treeg",
            "data": {"name": "planetoid/pubmed"},
            "model": {},
        }
    )
