"""Grove beside DOFEN: as its generalisation, as the estimators' default, and under variants."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.core.contract import as_variant
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.models import grove
from tests.helpers import FIXTURES, assert_trees_equal, fit_tiny, tiny_config, trained_tiny
from tests.models.grove.variants import BumpDOFEN

ALL_PARTS_OFF = {"n_trees": None} | dict.fromkeys(
    ("own_thresholds", "oblique", "disjoint_forests", "expand_columns", "gentle"), False
)


def test_with_every_part_off_it_trains_exactly_as_dofen():
    settings = dataclasses.asdict(tiny_config("dofen").model) | ALL_PARTS_OFF
    assert_trees_equal(fit_tiny("grove", **settings).variables, trained_tiny("dofen").variables)


def test_the_estimators_defaults_are_the_configs():
    parameters = tabtree.GroveClassifier().get_params()
    for name, default in vars(grove.Config()).items():
        assert parameters[name] == (None if default == {} else default)


def test_only_a_bag_overshoots():
    assert [grove.Config(n_bags=n).for_rows(100).overshoot for n in (1, 8)] == [0, 0.5]
    assert grove.Config(overshoot=0.2).for_rows(100).overshoot == 0.2


def test_the_trees_are_rounded_up_to_fill_the_forests():
    network = grove.Grove(3, 2, n_trees=7, n_forests=3)
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 3), np.float32))
    assert shapes["structure"]["forests"].shape == (3, 3)


class WideGrove(grove.Grove):
    pass


def test_a_variant_belongs_to_its_nearest_base_but_dofens_also_run_as_groves():
    assert as_variant(f"{__name__}.WideGrove")[0] == "grove"
    assert as_variant("tests.models.grove.variants.BumpDOFEN")[0] == "dofen"
    first, second = (grove.Config(network=BumpDOFEN).build_network(Layout(3), 2) for _ in range(2))
    assert isinstance(first, BumpDOFEN)
    assert isinstance(first, grove.Grove)
    assert first == second  # or every prediction would compile anew


def test_the_analyses_refuse_another_model():
    with pytest.raises(InputError, match="'dofen' model, or one built on it"):
        grove.tree_weights(tabtree.load(FIXTURES / "format_2/lcn.safetensors"), [[0.0]])


def test_a_warm_start_keeps_the_expansion_and_the_thresholds_places():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"x": generator.normal(size=200), "shop": list("abcdefghij") * 20})
    targets = frame["x"] + (frame["shop"] < "d")
    settings = {"n_trees": 8, "depth": 2, "n_bags": 1, "epochs": 2, "patience": None}
    model = tabtree.GroveRegressor(**settings, warm_start=True, random_state=0)
    before = model.fit(frame[:100], targets[:100]).model_.variables
    after = model.fit(frame[100:], targets[100:]).model_.variables
    for name in ("expansion", "structure"):
        assert_trees_equal(after[name], before[name])
    moved = after["params"]["ensemble"]["embeddings"] - before["params"]["ensemble"]["embeddings"]
    assert 0 < np.abs(moved).max() < 0.2
