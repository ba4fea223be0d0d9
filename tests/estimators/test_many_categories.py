import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tests.helpers import tiny_config

SHOPS = np.arange(4400) % 1100
FRAME = pd.DataFrame({"shop": [f"shop {shop:04d}" for shop in SHOPS]})
IS_LATE = SHOPS >= 1050  # in the alphabet, and so among those that a cap of 1,000 would drop
LAST_HUNDRED = slice(1000, 1100)


def test_grove_tells_apart_over_a_thousand_shops():
    small = {"n_trees": 8, "n_forests": 2, "depth": 2, "n_bags": 1, "epochs": 5}
    model = tabtree.GroveClassifier(**small, random_state=0).fit(FRAME, IS_LATE)
    assert model.score(FRAME[LAST_HUNDRED], IS_LATE[LAST_HUNDRED]) > 0.9


@pytest.mark.parametrize(("name", "settings"), [("cart", {}), ("random_forest", {"n_trees": 9})])
def test_trees_tell_them_apart_in_a_sparse_matrix(name, settings):
    config = tiny_config(name, max_depth=None, **settings).model
    model = fit_model(name, config, "classification", Examples(FRAME, IS_LATE))
    assert np.mean(model.predict(FRAME[LAST_HUNDRED]) == IS_LATE[LAST_HUNDRED]) > 0.9
