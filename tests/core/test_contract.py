"""What every model must do. A model joins these tests by having a `tiny` config."""

import dataclasses

import numpy as np
import pytest

import tabtree
from tabtree.core.contract import baseline_names, find_model, model_names
from tabtree.data.dataset import take_rows
from tabtree.errors import InputError
from tests.fixtures.write import data_of
from tests.helpers import (
    FIXTURES,
    assert_trees_equal,
    fit_tiny,
    slow_cases,
    tiny_data,
    trained_tiny,
)

every_model = pytest.mark.parametrize("name", model_names() + baseline_names())
# Their seeds only break ties, or start an iteration that converges.
SEEDLESS = ("cart", "hgbt", "hhcart", "linear", "tao")


@every_model
def test_it_learns(name):
    *_, test = tiny_data(name)
    most_common = np.unique(test.targets, return_counts=True)[1].max() / len(test.targets)
    accuracy = trained_tiny(name).evaluate(test.inputs, test.targets)["accuracy"]
    assert accuracy > (1 + most_common) / 2
    assert accuracy == pytest.approx(
        np.mean(trained_tiny(name).predict(test.inputs) == test.targets)
    )


@pytest.mark.parametrize("name", model_names() + slow_cases(*baseline_names()))
def test_the_seed_decides_the_result(name):
    *_, test = tiny_data(name)
    assert_trees_equal(fit_tiny(name).variables, trained_tiny(name).variables)
    other = fit_tiny(name, seed=1).predict_proba(test.inputs)
    if name not in SEEDLESS:
        assert not np.array_equal(other, trained_tiny(name).predict_proba(test.inputs))


@every_model
def test_a_row_does_not_depend_on_its_batch(name):
    model, (*_, test) = trained_tiny(name), tiny_data(name)
    together = model.predict_proba(test.inputs)
    np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-5)
    for rows in ([3], np.random.default_rng(0).integers(len(together), size=700)):
        probabilities = model.predict_proba(take_rows(test.inputs, np.array(rows)))
        np.testing.assert_allclose(probabilities, together[rows], atol=1e-6)


@every_model
def test_save_and_load_agree(name, tmp_path):
    model, (*_, test) = trained_tiny(name), tiny_data(name)
    model.save(tmp_path / "m.safetensors")
    loaded = tabtree.load(tmp_path / "m.safetensors")
    assert loaded.config == model.config
    assert_trees_equal(loaded.variables, model.variables)
    assert_trees_equal(loaded.predict_proba(test.inputs), model.predict_proba(test.inputs))


def model_of(fixture):
    """Before format 3, Grove was stored as a DOFEN with further settings."""
    name, _, variant = fixture.stem.partition("-")
    return "grove" if name == "dofen" and variant else name


@every_model
def test_files_of_every_format_version_still_predict_the_same(name):
    files = [file for file in FIXTURES.glob("format_*/*.safetensors") if model_of(file) == name]
    assert files, f"run `python -m tests.fixtures.write {name}`"
    for file in files:
        *_, test = data_of(name, file.stem)
        expected = np.loadtxt(file.with_suffix(".txt"))
        model = tabtree.load(file)
        assert model.name == name
        probabilities = model.predict_proba(take_rows(test.inputs, np.arange(len(expected))))
        np.testing.assert_allclose(probabilities, expected, atol=1e-4)


@every_model
def test_its_config_is_frozen_and_refuses_typos(name):
    with pytest.raises(dataclasses.FrozenInstanceError):
        find_model(name).Config().patience = 1
    with pytest.raises(ValueError, match="patiense"):
        find_model(name).Config(patiense=1)


@pytest.mark.parametrize(
    ("name", "message"),
    [("dofn", "Did you mean 'dofen'"), ("no.such", "Could not import"), ("os.path", "not a model")],
)
def test_wrong_model_names(name, message):
    with pytest.raises(InputError, match=message):
        find_model(name)
