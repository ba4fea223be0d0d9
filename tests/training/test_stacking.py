"""A run in a stack equals the same run alone."""

from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import numpy as np
import pytest

import tabtree
from tabtree._utils.settings import build
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.errors import DivergenceError, InputError
from tabtree.training import input_pipeline
from tabtree.training.config import TrainConfig
from tabtree.training.loop import train
from tabtree.training.problem import Problem
from tabtree.training.stacking import stack_size, threads
from tabtree.training.stacking.scheduler import largest_stack, training_clock
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_close, slow_cases, tiny_config, tiny_data
from tests.training.test_loop import ROWS, START, TASK, Linear, Y, fit

# Adam would turn the rounding of a gradient that should be zero into a whole step.
SHORT = {"epochs": 3, "optimiser": "sgd", "learning_rate": 0.02, "restore_best": True}
SECOND = {"learning_rate": 0.01, "weight_decay": 0.1, "schedule": "cosine"}


def watched(work):
    """The result, the history, and the size of the stack."""
    tracker = Tracker()
    return work(tracker=tracker), tracker.history, largest_stack()


def assert_equal_alone(works, sizes, size=8):
    together = tabtree.stacked([partial(watched, work) for work in works], size)
    assert [size for _, _, size in together] == sizes
    for work, (result, history, _) in zip(works, together, strict=True):
        expected, history_alone, _ = watched(work)
        variables = (getattr(model, "variables", model) for model in (result, expected))
        assert_trees_close(*variables, rtol=2e-3, atol=1e-4)
        assert_trees_close(history, history_alone, rtol=1e-3)
    return together


def model_fit(name, seed, n_rows=None, **settings):
    stock = "mlp" if "." in name else name
    task, train, validation, _ = tiny_data(stock)
    if n_rows:  # fewer steps an epoch, and other validation rows
        rows = np.random.default_rng(0).permutation(len(train.targets))
        train, validation = train.take(rows[:n_rows]), train.take(rows[n_rows:])
    if stock == name:
        config = tiny_config(name, **SHORT | settings).model
    else:
        config = build(find_model(name).Config, SHORT | settings)
    return partial(fit_model, name, config, task, train, validation, seed)


MLP = {"backbone": "mlp", "trees_per_step": "all"}
CASES = {
    "lcn": ("lcn", {"dropconnect": 0.1}, {"dropconnect": 0.0, "negative_slope": 0.1}),
    "sbn": ("sbn", {}, {}),
    "dndf": ("dndf", {}, {}),
    "module": ("tests.lab.Net", {"rate": 0.0, "batch_size": 32}, {"rate": 0.4, "batch_size": 32}),
}
MORE = {
    "dofen": ("dofen", {"dropout": 0.0}, {"dropout": 0.3}),
    "elcn": ("lcn", {"n_members": 2}, {"n_members": 2, "shrinkage": 0.5}),
    "lln": ("lcn", {"variant": "lln"}, {"variant": "lln", "dropconnect": 0.2}),
    "sbn, both trained": ("sbn", {"train_w2": True}, {"train_w2": True}),
    "dndf backbone": ("dndf", *(MLP | {"backbone_options": {"dropout": r}} for r in (0.0, 0.2))),
    "mlp": ("mlp", {}, {"dropout": 0.3}),
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", [*CASES, *slow_cases(*MORE)])
def test_runs_of_other_seeds_rows_and_rates_share_a_stack(case, device, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: device)  # which chooses the plain networks
    name, first, second = (CASES | MORE)[case]
    works = [model_fit(name, 0, **first), model_fit(name, 1, 80, **SECOND | second)]
    (one, *_), (other, *_) = assert_equal_alone(works, [2, 2])
    if name == "sbn":
        assert len({model.variables["structure"]["w2_mask"].shape for model in (one, other)}) == 2


@pytest.mark.parametrize("name", ["gcn", pytest.param("gin", marks=pytest.mark.slow)])
def test_graph_networks_share_a_stack(name):
    # With seed 0, GIN's two fits part by 4e-3, as when rounding flips a ReLU. Seeds 1 to 3 agree
    # to 1e-6.
    works = [model_fit(name, 1), model_fit(name, 1, **SECOND, dropout=0.1)]
    assert_equal_alone(works, [2, 2])


HALFWAY = ROWS._replace(targets=Y / 2)  # training passes through these weights and leaves


@pytest.mark.parametrize("device_data_mb", [1024, 0], ids=["resident", "streamed"])
def test_each_run_stops_by_itself_and_a_waiting_one_takes_its_place(device_data_mb, monkeypatch):
    monkeypatch.setattr(input_pipeline, "_MAX_STREAMED_BYTES", 1000)
    short = jax.tree.map(lambda array: array[:17], ROWS)
    settings = {"epochs": 30, "patience": 2, "device_data_mb": device_data_mb}
    works = [
        partial(fit, rows, HALFWAY, learning_rate=rate, **settings)
        for rows, rate in ((ROWS, 0.2), (short, 0.02), (ROWS, 0.04))
    ]
    together = assert_equal_alone(works, [2, 2, 2], size=2)
    assert len({len(history) for _, history, _ in together}) == 3


def test_one_that_diverges_fails_alone():
    works = [partial(fit, optimiser="sgd", learning_rate=r, epochs=50) for r in (30, 0.05, 0.1)]
    error, *rest = tabtree.stacked(works, 3, return_errors=True)
    assert isinstance(error, DivergenceError)
    assert_trees_close(rest, [work() for work in works[1:]], rtol=1e-4)
    done = []
    with pytest.raises(DivergenceError, match=r"now 30"):
        tabtree.stacked([lambda work=work: done.append(work()) for work in works], 3)
    assert len(done) == 2


def test_runs_of_other_shapes_get_stacks_of_their_own():
    works = [
        partial(fit, batch_size=size, weight_decay=0.1 * n) for n, size in enumerate([8, 4] * 2)
    ]
    assert_equal_alone([*works, partial(fit, optimiser="sgd")], [2, 2, 2, 2, 1])


class Branching(nn.Module):
    n_outputs: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, features, train):
        return nn.Dense(self.n_outputs)(features if self.gain > 1 else -features)


def test_a_float_that_python_reads_must_be_equal():
    works = [model_fit(f"{__name__}.Branching", n, gain=g) for n, g in enumerate([2, 0.5, 2])]
    assert_equal_alone(works, [2, 1, 2])


@dataclass(frozen=True)
class OwnPrediction(Linear):
    def predict(self, variables, inputs):
        return 2 * super().predict(variables, inputs)


def test_an_objectives_own_prediction_is_kept():
    works = [partial(fit, ROWS, ROWS, objective=OwnPrediction(), epochs=n) for n in (40, 41)]
    (_, history, _), _ = assert_equal_alone(works, [2, 2])
    assert history[-1]["validation_loss"] == pytest.approx(np.mean(Y**2), rel=0.1)


def test_an_interruption_unwinds_every_fit():
    closed = []

    class Interrupting(Tracker):
        def record(self, record, state, last):
            raise KeyboardInterrupt

    def work(number):
        try:
            fit(tracker=Interrupting())
        finally:
            closed.append(number)

    with pytest.raises(KeyboardInterrupt):
        tabtree.stacked([partial(work, number) for number in range(3)], 2)
    assert sorted(closed) == [0, 1]


@dataclass(frozen=True)
class Watching(Linear):
    """Keeps whether the step was compiled with 64-bit types."""

    def loss(self, variables, batch, key, progress):
        loss, _ = super().loss(variables, batch, key, progress)
        return loss, {"visits": jax.numpy.full(33, jax.config.jax_enable_x64, np.float32)}


@pytest.mark.parametrize("size", [3, None], ids=["in a stack", "in threads"])
def test_each_fit_trains_under_its_own_jax_settings_and_leaves_none(size, monkeypatch):
    monkeypatch.setattr(threads, "n_cores", lambda: 3)
    problem = Problem(TASK, None, ROWS)

    def work(x64):
        with jax.enable_x64(x64):
            variables = train(Watching(), START, problem, TrainConfig(epochs=1), 0, Tracker())
            after = jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision
            return variables["visits"][0], *after

    before = jax.config.values
    with jax.default_matmul_precision("bfloat16"):
        results = tabtree.stacked([partial(work, x64) for x64 in (True, False, True)], size)
    assert results == [(x64, x64, "bfloat16") for x64 in (True, False, True)]
    assert jax.config.values == before


def test_a_fit_is_not_charged_for_its_neighbours(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])

    def work(seconds):
        clock = training_clock()
        now[0] += seconds
        fit()
        return clock()

    assert tabtree.stacked([partial(work, 1), partial(work, 100)], 2) == [1, 100]


def test_the_default_size_follows_the_devices_memory(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")

    def size_with(n_bytes):
        monkeypatch.setattr(stack_size, "_device_bytes", lambda: n_bytes)
        return tabtree.stacked([partial(watched, partial(fit, epochs=1))] * 70)[0][2]

    assert size_with(100) == 1 < size_with(50_000) < size_with(100_000) < size_with(10**9) == 64


def test_estimators_stack_and_keep_their_callbacks():
    _, train, *_ = tiny_data("lcn")
    models = [
        tabtree.LCNClassifier(depth=3, random_state=n, callback=lambda r, n=n: r["epoch"] == n)
        for n in (2, 3)
    ]
    assert tabtree.stacked([partial(model.fit, *train[:2]) for model in models], 2) == models
    assert [len(model.history_) for model in models] == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"), [(([fit], 0), "from 1"), (([{}],), "yet to be called")]
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        tabtree.stacked(*arguments)
