import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree.core import bags, forward
from tabtree.core.contract import find_model
from tabtree.core.forward import Forward, mean_of
from tabtree.core.trained_model import TrainedModel
from tabtree.training import devices
from tabtree.training.stacking.jax_settings import JaxSettings
from tests.helpers import TABLE_MODELS, compilations, tiny_data, trained_tiny

GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(1300, 5)).astype(np.float32)


def two_layers(gain, variables, inputs):
    return gain * jnp.tanh(inputs["numeric"] @ variables["first"]) @ variables["second"]


def models(*widths, cost=50_000):
    """Models whose second layers are equal where their widths are."""
    return [
        Forward(
            two_layers,
            2.0,
            {
                "first": GENERATOR.normal(size=(5, width)).astype(np.float32),
                "second": np.linspace(-1, 1, 3 * width, dtype=np.float32).reshape(width, 3),
            },
            cost,
        )
        for width in widths
    ]


@pytest.mark.parametrize("widths", [(7,), (7, 7, 7), (7, 4, 7)])
def test_the_mean_is_of_all_models_and_the_same_for_a_row_alone(widths):
    members = models(*widths)
    predict = mean_of(members)
    outputs = predict({"numeric": ROWS[:300]})
    plain = [
        2 * np.tanh(ROWS[:300] @ m.variables["first"]) @ m.variables["second"] for m in members
    ]
    np.testing.assert_allclose(outputs, np.mean(plain, axis=0), atol=1e-5)
    with compilations() as compiled:
        for rows in (slice(0, 1), slice(299, 300), slice(5, 38), slice(30, 287)):
            np.testing.assert_array_equal(predict({"numeric": ROWS[rows]}), outputs[rows])
    assert not compiled


def test_threads_share_out_the_rows_and_compile_nothing(monkeypatch):
    predict = mean_of(models(7, 7, 7))
    monkeypatch.setattr(forward.threads, "n_cores", lambda: 1)
    expected = predict({"numeric": ROWS})
    monkeypatch.setattr(forward.threads, "n_cores", lambda: 4)
    with compilations() as compiled:
        np.testing.assert_array_equal(predict({"numeric": ROWS}), expected)
    assert not compiled


def test_threads_have_the_callers_settings(monkeypatch):
    monkeypatch.setattr(forward.threads, "n_cores", lambda: 2)
    with jax.enable_x64():
        has_x64 = forward.on_all_cores(
            lambda rows: np.full(len(rows["numeric"]), jax.enable_x64.value), {"numeric": ROWS}
        )
    assert has_x64.shape == (len(ROWS),)
    assert has_x64.all()


@pytest.mark.parametrize("name", TABLE_MODELS)
def test_a_prepared_model_predicts_as_its_module_does(name, monkeypatch):
    monkeypatch.setattr(forward, "_MAX_BLOCK_COST", 0)  # the shortest blocks, as a large model has
    model, inputs = copy.copy(trained_tiny(name)), tiny_data(name).test.inputs
    encoded = model.encoder.encode(inputs)
    plain = [find_model(name).predict(member, encoded) for member in bags.members_of(model.fitted)]
    expected = model.calibration.apply(model.fitted.task, np.mean(plain, axis=0))
    outputs = model.outputs(inputs)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)
    for row in range(10):
        np.testing.assert_array_equal(model.outputs(inputs[row : row + 1])[0], outputs[row])


def test_what_is_prepared_follows_the_variables_and_is_never_stored(tmp_path):
    model, inputs = pickle.loads(pickle.dumps(trained_tiny("dndf"))), tiny_data("dndf").test.inputs
    size, before = len(pickle.dumps(model)), model.outputs(inputs)
    assert len(pickle.dumps(model)) == size
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(TrainedModel.load(tmp_path / "model").outputs(inputs), before)

    with pytest.raises(ValueError, match="read-only"):
        jax.tree.leaves(model.variables)[0][...] = 0
    negated = jax.tree.map(np.negative, model.variables["params"])
    other = model.with_variables(model.variables | {"params": negated}).outputs(inputs)
    assert not np.allclose(other, before, atol=1e-3)
    model.variables["params"] = negated
    np.testing.assert_array_equal(model.outputs(inputs), other)


def test_a_mesh_that_is_set_under_applied_settings_ends_with_them():
    with JaxSettings.current().applied():
        jax.set_mesh(devices.mesh(jax.devices(), "rows"))
    assert jax.sharding.get_mesh().empty
