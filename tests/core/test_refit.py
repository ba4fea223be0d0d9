"""The model that is kept has learned from every row, for as long as held-out rows found best."""

import numpy as np
import pytest

import tabtree
from tabtree._utils.settings import build
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_equal

GENERATOR = np.random.default_rng(0)
ROWS, NOISE = GENERATOR.normal(size=(300, 2)), GENERATOR.normal(size=300)
EXAMPLES = Examples(ROWS, ROWS[:, 0] + NOISE)
LCN = {"variant": "alcn", "depth": 2, "dropconnect": 0.0, "anneal": False, "batch_size": 16}
LCN |= {"optimiser": "adamw", "schedule": "constant", "learning_rate": 0.1}


def fit(name, settings, examples=EXAMPLES, **options):
    config = build(find_model(name).Config, settings)
    return fit_model(name, config, "regression", examples, seed=1, **options)


def refitted(name, settings, examples=EXAMPLES):
    """Returns the model, and the histories of its two fits."""
    first, second = Tracker(), Tracker()
    first.part = lambda share=1.0, label="": second if label == "refit" else Tracker()
    options = {"validation_fraction": 0.2, "refit": True}
    return fit(name, settings, examples, tracker=first, **options), first.history, second.history


def test_a_refit_is_a_plain_fit_on_all_rows_for_the_best_number_of_epochs():
    model, first, second = refitted("lcn", LCN | {"epochs": 30, "patience": 4})
    best_epoch = min(first, key=lambda record: record["validation_loss"])["epoch"]
    assert 1 < best_epoch == len(second) < len(first)
    assert_trees_equal(model.variables, fit("lcn", LCN | {"epochs": best_epoch}).variables)


def test_a_refit_ends_where_the_gains_fell_within_the_tolerance():
    _, first, second = refitted("lcn", LCN | {"epochs": 30, "patience": 4, "tolerance": 0.9})
    assert (len(first), len(second)) == (5, 1)


def test_a_refit_cuts_the_learning_rate_where_the_first_fit_did():
    settings = LCN | {"epochs": 12, "schedule": "plateau", "decay_epochs": 1, "decay_factor": 0.5}
    _, first, second = refitted("lcn", settings)
    rates = [record["learning_rate"] for record in first]
    assert rates[-1] < rates[0]
    assert [record["learning_rate"] for record in second] == rates


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("lcn", LCN | {"epochs": 15, "n_bags": 2, "patience": 5}),
        ("lcn", LCN | {"epochs": 8, "n_members": 2, "shrinkage": 1.0, "patience": 3}),
        ("gbdt", {"n_rounds": 64, "restore_best": True}),
        ("lightgbm", {"n_rounds": 64, "patience": 5}),
    ],
)
def test_the_latest_rows_count_in_full(name, settings):
    pytest.importorskip({"lightgbm": name}.get(name, "sklearn"))
    is_late = np.arange(300) >= 270
    targets = 2 * ROWS[:, 0] + 3 * is_late + 0.1 * NOISE
    examples = Examples(np.column_stack([ROWS[:, 0], is_late]), targets, order=np.arange(300))
    model, *_ = refitted(name, settings, examples)
    partial = fit(name, settings, examples, validation_fraction=0.2)
    errors = [np.mean((targets - m.predict(examples.inputs))[is_late]) for m in (model, partial)]
    assert abs(errors[0]) < 0.75 < errors[1]


@pytest.mark.parametrize(("n_groups", "is_refitted"), [(2, True), (3, False), (None, False)])
def test_a_bag_is_refitted_only_if_several_models_lack_a_row(n_groups, is_refitted):
    examples = EXAMPLES._replace(groups=n_groups and np.arange(300) % n_groups)
    model, _, second = refitted("lcn", LCN | {"epochs": 1, "n_bags": 3}, examples)
    assert (bool(second), model.held_out_by is None) == (is_refitted, is_refitted)


def test_a_bag_with_later_validation_rows_learns_its_latest_and_calibrates_on_those():
    train = EXAMPLES._replace(order=np.arange(300)).take(np.arange(260))
    model = fit(
        "lcn", LCN | {"epochs": 1, "n_bags": 2}, train, validation=EXAMPLES.take(slice(260, None))
    )
    assert set(model.held_out_by[-20:]) == {0, 1}
    assert len(model.calibration.errors) == 40


def test_an_estimator_knows_a_town_that_only_its_held_out_rows_have():
    towns = np.where(np.arange(300) >= 270, "Ely", "Ayr").astype(object)
    rows, targets = np.column_stack([ROWS[:, 0], towns]), 2 * ROWS[:, 0] + 3 * (towns == "Ely")
    model = tabtree.LCNRegressor(**LCN, epochs=10, restore_best=False, random_state=0)
    model.fit(rows, targets, order_by=np.arange(300))
    assert np.abs(model.predict(rows[270:]) - targets[270:]).mean() < 0.75


@pytest.mark.parametrize(
    ("settings", "keeps_best"),
    [({}, False), ({"variant": "alcn"}, True), ({"restore_best": True}, True)],
)
def test_an_annealed_lcn_is_kept_at_the_end_of_its_annealing(settings, keeps_best):
    model = tabtree.LCNRegressor(depth=2, epochs=2, random_state=0, **settings)
    assert model.fit(ROWS, EXAMPLES.targets).model_.config.keeps_best == keeps_best
