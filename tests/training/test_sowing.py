"""Sown losses are trained and sown metrics logged, whichever way a model calls its network."""

import json
from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tabtree
from tabtree.errors import InputError
from tabtree.models import dndf, dofen, lcn, sbn, toolkit
from tabtree.runs.run import run
from tabtree.training.stacking.scheduler import largest_stack
from tabtree.training.tracking import Tracker
from tests.helpers import fit_tiny, tiny_config
from tests.training.test_loop import ROWS, TASK, Layout, Problem, X, Y

SGD = {"optimiser": "sgd", "optimiser_options": {"momentum": 0.0}, "learning_rate": 0.1}


class Ridge(nn.Module):
    """A linear model whose penalty fades out."""

    n_outputs: int = 1
    strength: float = 2.0

    @nn.compact
    def __call__(self, features):
        kernel = self.param("kernel", nn.initializers.ones, (3, self.n_outputs))
        progress = toolkit.training_progress()
        self.sow("losses", "ridge", self.strength * (1 - progress) * jnp.square(kernel))
        self.sow("metrics", "progress", jnp.full(5, progress))
        self.sow("metrics", "undefined", jnp.nan)
        return features @ kernel


@dataclass(frozen=True)
class Unaware(toolkit.Objective):
    network: nn.Module

    def loss(self, variables, batch, key, progress):
        return TASK.loss(self.outputs(variables, batch.inputs), batch.targets, batch.weights), {}

    def outputs(self, variables, inputs):
        return self.network.apply(variables, inputs["x"])


@dataclass(frozen=True)
class Aware(Unaware):
    def loss(self, variables, batch, key, progress):
        mutable = toolkit.MUTABLE_IN_TRAINING
        outputs, changed = self.network.apply(variables, batch.inputs["x"], mutable=mutable)
        return TASK.loss(outputs, batch.targets, batch.weights), changed


def fit(objective, **settings):
    config, tracker = toolkit.TrainConfig(epochs=4, **SGD | settings), Tracker()
    start = objective.network.init(jax.random.key(0), X)
    variables = toolkit.train(objective, start, Problem(TASK, Layout(3), ROWS), config, 0, tracker)
    return variables, tracker.history, largest_stack()


def assert_is_ridge_descent(variables, history, strength=2.0):
    kernel = np.ones((3, 1))
    for record, progress in zip(history, [0.25, 0.5, 0.75, 1], strict=True):
        errors, factor = X @ kernel - Y, strength * (1 - progress)
        penalty = factor * np.square(kernel).sum()
        expected = {"train_loss": np.square(errors).mean() + penalty, "losses/ridge": penalty}
        expected |= {"epoch": 4 * progress, "learning_rate": 0.1, "progress": progress}
        assert record == pytest.approx(expected, rel=1e-4)
        kernel = kernel - 0.1 * (2 * X.T @ errors / len(X) + 2 * factor * kernel)
    assert list(variables) == ["params"]
    np.testing.assert_allclose(jax.tree.leaves(variables)[0].reshape(3, 1), kernel, rtol=1e-4)


@pytest.mark.parametrize(
    ("objective", "settings"), [(Unaware, {}), (Aware, {}), (Aware, {"device_data_mb": 0})]
)
def test_an_annealed_penalty_equals_plain_descent(objective, settings):
    assert_is_ridge_descent(*fit(objective(Ridge()), **settings)[:2])


def test_each_run_of_a_stack_has_its_own_terms():
    strengths = (2.0, 0.5)
    results = tabtree.stacked([partial(fit, Unaware(Ridge(strength=s))) for s in strengths], 2)
    for (variables, history, stack_size), strength in zip(results, strengths, strict=True):
        assert stack_size == 2
        assert_is_ridge_descent(variables, history, strength)


class Mapped(nn.Module):
    collections: tuple

    @nn.compact
    def __call__(self, features):
        axes = dict.fromkeys(self.collections, 0)
        return nn.vmap(Ridge, variable_axes=axes, split_rngs={"params": True})()(features[None])[0]


def test_a_term_sown_under_vmap_is_trained_or_the_remedy_is_named():
    network = Mapped(("params", "losses", "metrics"))
    assert_is_ridge_descent(*fit(Aware(network))[:2])
    for objective in (Unaware(network), Aware(Mapped(("params",)))):
        with pytest.raises(InputError, match=r"'ridge' is sown inside.*variable_axes"):
            fit(objective)


def test_a_metric_cannot_take_the_name_of_a_score():
    class Clashing(Ridge):
        def __call__(self, features):
            self.sow("metrics", "validation_loss", 0.0)
            return super().__call__(features)

    with pytest.raises(InputError, match="'validation_loss' has a name that the loop logs"):
        fit(Unaware(Clashing()))


def test_a_bag_of_bare_modules_logs_its_terms_and_saves_none(tmp_path):
    model = tabtree.NetworkRegressor(network=Ridge, epochs=2, n_bags=2, random_state=0)
    model.fit(X, Y[:, 0]).save(tmp_path / "model")
    assert model.history_["progress"].tolist() == [0.5, 1]
    assert model.history_["losses/ridge"].iloc[0] > 1
    np.testing.assert_array_equal(tabtree.load(tmp_path / "model").predict(X), model.predict(X))


def sow_terms(module):
    module.sow("losses", "offset", 1000.0)
    module.sow("metrics", "progress", toolkit.training_progress())


class SowingDOFEN(dofen.DOFEN):
    def tree_weights(self, *arguments):
        sow_terms(self)
        return super().tree_weights(*arguments)


class SowingLCN(lcn.LCN):
    def __call__(self, *arguments, **keywords):
        sow_terms(self)
        return super().__call__(*arguments, **keywords)


class SowingSBN(sbn.SBN):
    def __call__(self, *arguments, **keywords):
        sow_terms(self)
        return super().__call__(*arguments, **keywords)


class SowingForest(dndf.Forest):
    def gates(self, features):
        sow_terms(self)
        return super().gates(features)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "network"), [("dofen", SowingDOFEN), ("sbn", SowingSBN), ("dndf", SowingForest)]
)
def test_a_variant_of_a_built_in_network_sows(name, network):
    fit_tiny(name, tracker=(tracker := Tracker()), network=network, epochs=2)
    assert [record["progress"] for record in tracker.history] == [0.5, 1]
    assert all(1000 < record["train_loss"] < 1010 for record in tracker.history)


def test_a_run_writes_sown_terms_to_its_log(tmp_path):
    run(tiny_config("lcn", network=f"{__name__}.SowingLCN", epochs=2), tmp_path)
    first = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[0])
    assert (first["losses/offset"], first["progress"]) == (1000, 0.5)
    assert first["validation_loss"] < 1000 < first["train_loss"]
