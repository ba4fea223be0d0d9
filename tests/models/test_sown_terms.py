"""What a variant of LCN, SBN or dNDF sows is trained and logged, on each of their paths."""

import flax.linen as nn
import numpy as np
import pytest

from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.layers.sowing import training_progress
from tabtree.models import dndf, lcn, sbn
from tabtree.training.tracking import Tracker
from tests.helpers import tiny_config, tiny_data

TRAIN, VALIDATION = tiny_data("lcn")[1:3]


def sow(module):
    """Declares a parameter that nothing but a sown loss can move from 0 to 1."""
    dial = module.param("dial", nn.initializers.zeros, ())
    module.sow("losses", "penalty", (dial - 1) ** 2)
    module.sow("metrics", "progress", training_progress())


class SowingLCN(lcn.LCN):
    @nn.compact
    def __call__(self, inputs, train=False, hardness=None):
        sow(self)
        return super().__call__(inputs, train, hardness)


class SowingSBN(sbn.SBN):
    @nn.compact
    def embed(self, features, train=False, real=None):
        sow(self)
        return super().embed(features, train, real)


class SowingForest(dndf.Forest):
    @nn.compact
    def gates(self, features):
        sow(self)
        return super().gates(features)


class SowingBackbone(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        sow(self)
        return inputs


BACKBONE = {"backbone": SowingBackbone, "n_tree_features": None}
CASES = {
    "lcn with several labels": {"network": SowingLCN},
    "lcn boosted": {"network": SowingLCN, "n_members": 2},
    "sbn": {"network": SowingSBN, "restore_best": False, "patience": None},
    "dndf with one tree a step": {"network": SowingForest},
    "dndf with a backbone under the fast forest": {**BACKBONE, "trees_per_step": "all"},
    "dndf with a softmax": {**BACKBONE, "head": "softmax"},
}


@pytest.mark.parametrize("case", CASES)
def test_a_sown_loss_is_trained_and_a_sown_metric_logged(case):
    name, task, train, validation = case.split()[0], "classification", TRAIN, VALIDATION
    if "labels" in case:
        task, validation = "multilabel", None
        train = Examples(TRAIN.inputs, np.eye(3)[np.asarray(TRAIN.targets)])
    settings = {"epochs": 8, "batch_size": 16, "learning_rate": 0.1, **CASES[case]}
    tracker = Tracker()
    model = fit_model(
        name, tiny_config(name, **settings).model, task, train, validation, 0, tracker
    )

    params = model.variables["params"]
    owner = params.get("backbone") or params.get("forest") or params
    np.testing.assert_allclose(owner["dial"], 1, atol=0.1)
    assert tracker.history[-1]["losses/penalty"] < 0.05
    progress = [record["progress"] for record in tracker.history]
    assert progress == pytest.approx([1, 1] if "boosted" in case else np.arange(1, 9) / 8)
    assert not {"losses", "metrics"} & model.variables.keys()
