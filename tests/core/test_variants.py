"""A user's own modules, losses and aggregates, in the place of ours."""

import pickle
from collections.abc import Callable

import flax.linen as nn
import jax
import numpy as np
import pytest

import tabtree
from tabtree._utils.settings import build
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.errors import InputError
from tabtree.models import dofen, explanation, lcn, sbn, toolkit, treeg
from tabtree.runs.config import resolve
from tests import lab
from tests.helpers import assert_trees_equal, fit_tiny, tiny_data, trained_tiny

TASK, TRAIN, VALIDATION, TEST = tiny_data("dofen")


def accuracy(model):
    return model.evaluate(*TEST[:2])["accuracy"]


def reloaded(model, tmp_path):
    model.save(tmp_path / "m")
    return tabtree.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "network", "settings"),
    [
        ("dofen", "BumpDOFEN", {}),
        ("grove", "BumpDOFEN", {"weight_layers": 2}),
        ("lcn", "HeadLCN", {}),
        ("lcn", "TanhLCN", {}),
        ("sbn", "TanhSBN", {}),
        ("dndf", "WarmForest", {}),
    ],
    ids=str,
)
def test_a_variant_learns_loads_and_is_explained(name, network, settings, tmp_path):
    model = reloaded(fit_tiny(name, network=f"tests.lab.{network}", **settings), tmp_path)
    assert accuracy(model) > 0.75
    assert not np.allclose(*(m.predict_proba(TEST.inputs) for m in (model, trained_tiny(name))))
    assert explanation.explain(model, TEST.inputs, 0).importance.sum() == pytest.approx(1)
    assert explanation.structure(model, TEST.inputs)

    if name in ("dofen", "grove"):
        assert "centres" in str(jax.tree.structure(model.variables["params"]))
        pruned, deviations = (
            dofen.prune(model, TRAIN.inputs, 0.5),
            dofen.tree_statistics(model, TRAIN.inputs)["deviation"],
        )
        kept = np.sort(np.argsort(deviations.to_numpy())[len(deviations) // 2 :])
        expected = dofen.tree_weights(model, TEST.inputs)[:, kept]
        np.testing.assert_allclose(dofen.tree_weights(pruned, TEST.inputs), expected, atol=1e-5)
    elif network == "HeadLCN":
        tree = lcn.to_tree(model, TEST.inputs)
        np.testing.assert_allclose(
            tree.predict(TEST.inputs), model.predict_proba(TEST.inputs), atol=1e-4
        )
    elif network == "TanhLCN":
        with pytest.raises(InputError, match="TanhLCN is no tree"):
            lcn.to_tree(model)
    elif name == "sbn":
        logits = sbn.explain(model, TEST.inputs).contributions.sum().to_numpy()
        np.testing.assert_allclose(
            nn.softmax(logits), model.predict_proba(TEST.inputs)[0], atol=1e-5
        )
    else:
        assert model.variables["params"]["forest"]["heat"] != 1


def test_what_a_subclass_adds_in_its_call_is_trained():
    model = fit_tiny("dofen", network=lab.SkipDOFEN, network_options={"gain": 2.0}, epochs=2)
    assert np.abs(model.variables["params"]["skip"]["kernel"]).min() > 0


class Deeper(dofen.DOFEN):
    depth: int = 7


class Untyped(dofen.DOFEN):
    conditions = lab.Bumps


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "tests.lab.Net"}, "not a subclass of DOFEN"),
        ({"network": "tests.lab.Nope"}, "tests.lab has no 'Nope'"),
        ({"network": "BumpDOFEN"}, "needs its module"),
        ({"network": Deeper}, "depth=7.*would overrule"),
        ({"network": Untyped}, "without a type"),
        ({"network": "tests.lab.SkipDOFEN", "gain": 2}, "model.network_options.gain"),
        ({"network_options": {"depth": 2}}, "setting of its own"),
        ({"network_options": {"head": "os.system"}}, "neither a Flax module"),
        ({"loss": "huber"}, "Did you mean 'huber_loss'"),
        ({"loss": "jax.numpy.vdot"}, "'loss'"),
        ({"monitor": "f1"}, "does not suit these rows"),
    ],
    ids=str,
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        fit_tiny("dofen", **settings)


def test_a_subclass_as_a_model_name_is_that_model():
    values = {"seed": 0, "model_name": "tests.lab.WarmForest", "data": {"name": "sklearn/iris"}}
    config = resolve(values)
    assert (config.model_name, config.model.network) == ("dndf", "tests.lab.WarmForest")


@pytest.mark.parametrize("name", ["dofen", "grove", "lcn", "sbn", "dndf", "mlp"])
def test_each_model_trains_on_the_given_loss(name):
    settings = {"patience": None, "restore_best": False} if name == "sbn" else {}
    if name == "dndf":  # the paper's update of the leaves is for the likelihood alone
        settings = {"leaves": "joint"}
    model = fit_tiny(name, loss="tests.lab.backwards", **settings)
    assert np.mean(model.predict(TEST.inputs) == (TEST.targets + 1) % 3) > 0.75


def test_a_model_loads_without_its_loss_and_optimiser(tmp_path):
    nameless = {"loss": lambda *both: lab.focal(*both), "optimiser": lambda r: lab.signs(r)}
    config = find_model("mlp").Config(widths=(16,), epochs=20, learning_rate=0.02, **nameless)
    model = fit_model("mlp", config, TASK, TRAIN)
    assert accuracy(reloaded(model, tmp_path)) == accuracy(model) > 0.8


def test_a_config_may_keep_a_loss_of_its_own_meaning():
    @toolkit.settings
    class Config(find_model("mlp").Config):
        loss: str = "hinge"

    config = Config(widths=(16,), epochs=20, batch_size=32, learning_rate=0.02)
    assert hash(config)
    assert_trees_equal(
        fit_model("mlp", config, TASK, TRAIN).variables, trained_tiny("mlp").variables
    )


def test_a_bare_module_is_a_model_whose_fields_are_settings(tmp_path):
    settings = {"widths": [8, 6], "act": "tanh", "epochs": 20, "learning_rate": 0.03}
    config = build(find_model("tests.lab.Net").Config, settings)
    model = reloaded(fit_model("tests.lab.Net", config, TASK, TRAIN), tmp_path)
    assert model.config == config == pickle.loads(pickle.dumps(config))
    assert accuracy(model) > 0.9
    assert model.variables["batch_stats"]["BatchNorm_1"]["mean"].any()
    hidden, last = model.embed(TEST.inputs), model.variables["params"]["Dense_2"]
    assert -1 <= hidden.min() < 0
    logits = hidden @ last["kernel"] + last["bias"]
    np.testing.assert_allclose(nn.softmax(logits), model.predict_proba(TEST.inputs), atol=1e-5)
    with pytest.raises(InputError, match=r"'rate' is 'high'"):
        build(type(config), {"rate": "high"})


class Clashing(lab.Net):
    momentum: float = 0.9


class Misnamed(nn.Module):
    n_outputs: int

    def __call__(self, features, training=False):
        return features


class Flat(nn.Module):
    n_outputs: int
    act: Callable = nn.relu

    @nn.compact
    def __call__(self, features):
        return nn.Dense(1)(features)[:, 0]


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (None, "must be a Flax module"),
        (nn.Dense, "needs a field `n_outputs`"),
        (Clashing, "'momentum'.*training setting"),
        (Misnamed, r"__call__\(self, features, train\)"),
        (Flat, r"logits \[rows, n_outputs\]"),
        (lab.BumpDOFEN, "variant of 'dofen'"),
    ],
)
def test_a_module_that_is_no_model_is_told_why(network, message):
    with pytest.raises(InputError, match=message):
        tabtree.NetworkClassifier(network=network).fit(*TRAIN[:2])


def test_a_local_class_fits_but_is_not_saved(tmp_path):
    class Local(lab.Net):
        pass

    model = tabtree.NetworkClassifier(network=Local, epochs=1).fit(*TRAIN[:2])
    with pytest.raises(InputError, match="top level of a module"):
        model.save(tmp_path / "m")


def test_each_embedding_is_what_its_head_reads():
    def fits_linearly(model, inputs):
        logits, hidden = np.log(model.predict_proba(inputs)), model.embed(inputs)
        hidden = np.column_stack([hidden, np.ones(len(hidden))]).astype(np.float64)
        assert np.linalg.matrix_rank(hidden, 1e-4) < len(np.unique(hidden, axis=0))
        odds = logits[:, 1] - logits[:, 0]
        return np.allclose(hidden @ np.linalg.lstsq(hidden, odds)[0], odds, atol=1e-2)

    for name, settings in {"lcn": {"variant": "alcn"}, "sbn": {}}.items():
        assert fits_linearly(trained_tiny(name, **settings), TRAIN.inputs), name
    values = np.random.default_rng(0).normal(size=(200, 1, 3))
    graphs = [tabtree.Graph([], features) for features in values]
    boosted = tabtree.TreeGClassifier(n_rounds=3, max_leaves=3, patience=None, random_state=0)
    assert fits_linearly(boosted.fit(graphs, values.sum(axis=(1, 2)) > 0), graphs)
    assert fits_linearly(fit_tiny("dndf", head="softmax", epochs=1), TRAIN.inputs)

    model = fit_tiny("dofen", single_forest=True, epochs=1)
    head = dofen.Head(n_layers=2, n_outputs=3)
    logits = head.apply({"params": model.variables["params"]["ensemble"]}, model.embed(TEST.inputs))
    np.testing.assert_allclose(nn.softmax(logits), model.predict_proba(TEST.inputs), atol=1e-4)


def test_a_fifth_aggregate_is_searched_and_routed_as_itself(tmp_path):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(120, 5, 1)) + 9 * generator.normal(size=(120, 1, 1))
    graphs, spreads = (
        [tabtree.Graph([], features) for features in values],
        np.ptp(values[..., 0], axis=1),
    )
    names = ("sum", "mean", "min", "max", "tests.lab.spread")
    settings = {"single_tree": True, "max_leaves": 2, "max_walk_length": 0, "n_bins": None}
    model = tabtree.TreeGClassifier(aggregates=names, patience=None, **settings)
    model = reloaded(model.fit(graphs, spreads > 2), tmp_path)
    assert treeg.rules(model.model_).startswith("if tests.lab.spread of x0 > ")
    np.testing.assert_array_equal(model.predict(graphs), spreads > 2)
