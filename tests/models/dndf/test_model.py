import flax.linen as nn
import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.catalogue import load_dataset
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models import dndf
from tabtree.models.dndf.backbones import Convolution
from tabtree.models.dndf.fit import make_backbone
from tabtree.training.members import Members
from tests.helpers import fit_tiny, jittered, tiny_data, trained_tiny

TEST = tiny_data("dndf")[-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"trees_per_step": "all"},
        {"leaves": "joint"},
        {"backbone": "mlp", "backbone_options": {"widths": [16], "dropout": 0.1}},
        {"head": "softmax"},
    ],
    ids=str,
)
def test_each_way_of_training_learns(settings):
    assert fit_tiny("dndf", **settings).evaluate(*TEST[:2])["accuracy"] > 0.85


def test_a_step_moves_one_tree_or_all():
    for trees_per_step, n_moved in (("one", 1), ("all", 3)):
        model = fit_tiny("dndf", epochs=1, batch_size=128, trees_per_step=trees_per_step)
        assert model.variables["params"]["forest"]["bias"].any(axis=1).sum() == n_moved


@pytest.mark.parametrize("optimiser", ["adamw", "amsgrad"])
def test_each_trees_first_step_is_as_long_as_the_learning_rate(optimiser):
    settings = {"n_trees": 60, "epochs": 1, "batch_size": 8, "optimiser": optimiser}
    biases = np.abs(fit_tiny("dndf", **settings).variables["params"]["forest"]["bias"]).max(axis=1)
    drawn = [int(Members("forest", 60).draw(0, step)) for step in range(16)]
    once = np.bincount(drawn, minlength=60) == 1
    assert once.sum() > 8
    np.testing.assert_allclose(biases[once], 0.1, rtol=1e-3)  # as Adam's first step always is


def test_a_backbone_of_ones_own_with_batch_norm(monkeypatch, tmp_path):
    (tmp_path / "my_nets.py").write_text("from tests.models.dndf.nets import Normalised")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="import my_nets"):
        make_backbone(dndf.Config(backbone="my_nets.Normalised"), may_import=False)
    model = fit_tiny("dndf", backbone="my_nets.Normalised", backbone_options={"width": 6})
    assert model.variables["batch_stats"]["backbone"]["BatchNorm_0"]["mean"].any()
    model.save(tmp_path / "m")
    assert tabtree.load(tmp_path / "m").evaluate(*TEST[:2])["accuracy"] > 0.85


def test_the_convolution_equals_flaxs():
    images = np.random.default_rng(0).normal(size=(2, 8, 7, 3)).astype(np.float32)
    params = jittered(Convolution(4).init(jax.random.key(0), images)["params"], 0)
    theirs = {"kernel": params["kernel"].T.reshape(5, 5, 3, 4), "bias": params["bias"][:, 0]}
    expected = nn.Conv(4, (5, 5), padding="VALID").apply({"params": theirs}, images)
    actual = Convolution(4).apply({"params": params}, images)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_lenet_on_images():
    digits = load_digits()
    images = np.uint8(15 * digits.images)
    config = dndf.Config(
        backbone="lenet",
        backbone_options={"channels": [8], "width": 32, "dropout": 0.0},
        n_trees=2,
        trees_per_step="all",
        epochs=8,
        batch_size=32,
    )
    model = fit_model("dndf", config, "classification", Examples(images[:600], digits.target[:600]))
    assert model.evaluate(images[600:], digits.target[600:])["accuracy"] > 0.7


def test_hard_routing_and_sharpening():
    model = trained_tiny("dndf")
    leaves, probabilities = dndf.hard_routing(model, TEST.inputs)
    pi = model.variables["leaves"]["forest"]["pi"]
    np.testing.assert_allclose(probabilities, pi[range(3), :, leaves].mean(axis=1), atol=1e-6)
    decided = model.variables["gate_histograms"]["shares"][:, [0, -1]].sum(axis=1)
    assert decided[-1] > decided[0] + 0.2
    assert dndf.draw_sharpening(model).axes[0].get_title() == "before training"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 40}, "Trees of depth 40"),
        ({"backbone": "lenat"}, "Did you mean 'lenet'"),
        ({"backbone": "lenet"}, "needs images"),
        ({"backbone": "mlp", "backbone_options": {"wide": 1}}, "do not suit"),
        ({"backbone": "os.getcwd"}, "not a Flax module"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(InputError, match=message):
        fit_tiny("dndf", **settings)


@pytest.mark.parametrize(
    ("name", "protocol", "shape", "sizes"),
    [
        ("letter", "full", (16,), [16_000, 0, 4_000]),
        ("usps", "full", (16, 16, 1), [7_291, 0, 2_007]),
        ("g50c", "given", (50,), [50, 0, 500]),
        ("mnist", "holdout", (28, 28, 1), [54_000, 6_000, 10_000]),
    ],
)
def test_the_papers_sets(real_data, name, protocol, shape, sizes):
    dataset = load_dataset(f"ndf/{name}")
    assert dataset.inputs.shape[1:] == shape
    assert list(map(len, dataset.split(0, protocol))) == sizes
