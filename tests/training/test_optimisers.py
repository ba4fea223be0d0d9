import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tabtree._utils.settings import build
from tabtree.errors import InputError
from tabtree.models import sbn
from tabtree.training.config import TrainConfig
from tabtree.training.members import Members
from tabtree.training.optimisers import Optimiser, _short_names
from tabtree.training.tasks import Multilabel, Regression
from tests import lab
from tests.helpers import assert_trees_close
from tests.training.test_loop import X, Y, fit

FULL_BATCH = {"batch_size": 64, "epochs": 4}


def by_optax(transformation):
    params = jnp.zeros((3, 1))
    state = transformation.init(params)
    for _ in range(4):
        updates, state = transformation.update(2 * X.T @ (X @ params - Y) / len(X), state, params)
        params = params + updates
    return params


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"optimiser": "lion", "weight_decay": 0.1}, optax.lion(0.1, weight_decay=0.1)),
        ({"optimiser": "optax.adam", "momentum": 0.5, "beta2": 0.8}, optax.adam(0.1, 0.5, 0.8)),
        ({"optimiser": "rmsprop", "optimiser_options": {"decay": 0.5}}, optax.rmsprop(0.1, 0.5)),
        ({"optimiser": "rmsprop", "momentum": 0.9}, optax.rmsprop(0.1, momentum=0.9)),
        ({"optimiser": "rmsprop"}, optax.rmsprop(0.1)),
        ({"optimiser": "novograd", "beta2": 0.999}, optax.novograd(0.1, b2=0.999)),
        ({"optimiser": "fromage"}, optax.fromage(0.1)),  # which is not linear in the rate
        ({"optimiser": lab.signs, "optimiser_options": {"size": 2}}, lab.signs(0.2)),
        (
            {"optimiser": "sgd", "clip_norm": 0.5},
            optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(0.1, 0.9, nesterov=True)),
        ),
    ],
    ids=[
        "lion",
        "dotted",
        "options",
        "given",
        "not given",
        "beta2",
        "fromage",
        "function",
        "clipped",
    ],
)
def test_the_loop_steps_as_optax_does(settings, expected):
    np.testing.assert_allclose(
        fit(**FULL_BATCH, **settings)["params"], by_optax(expected), rtol=1e-4
    )


def test_a_models_default_beta2_is_passed_only_where_it_is_taken():
    assert Optimiser.of(TrainConfig(optimiser="lion", beta2=0.999)).options["b2"] == 0.999
    assert "b2" not in Optimiser.of(TrainConfig(optimiser="lion")).options
    assert Optimiser.of(sbn.Config(optimiser="lion")).options["b2"] == sbn.Config.beta2
    assert not Optimiser.of(sbn.Config(optimiser="sgd")).options


def lookahead(learning_rate):
    inner = optax.lookahead(optax.sgd(learning_rate), sync_period=2, slow_step_size=0.25)
    return optax.chain(optax.clip(100), inner)


def test_lookahead_pulls_the_weights_back_at_each_period(caplog):
    fast = slow = np.zeros((3, 1))
    for step in range(1, 6):
        fast = fast - 0.1 * 2 * X.T @ (X @ fast - Y) / len(X)
        if step % 2 == 0:
            fast = slow = slow + 0.25 * (fast - slow)
    np.testing.assert_allclose(fit(optimiser=lookahead, batch_size=64)["params"], fast, rtol=1e-4)
    assert not caplog.text


def test_an_optimiser_that_fails_in_a_step_is_named():
    def needs_more(learning_rate):
        return optax.GradientTransformation(lambda _: (), lambda _, state, params: params.other)

    with pytest.raises(InputError, match="'optimiser' fails in a step"):
        fit(optimiser=needs_more)


def test_adam_l2_is_adam_on_the_penalised_loss():
    expected, first, second = np.zeros((3, 1)), 0, 0
    for step in range(1, 31):
        gradient = 2 * X.T @ (X @ expected - Y) / len(X) + 3.0 * expected
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        expected -= 0.1 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.999**step))
    result = fit(optimiser="adam_l2", weight_decay=3.0, batch_size=64, epochs=30)
    np.testing.assert_allclose(result["params"], expected, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:`optimistic_adam` is deprecated")
@pytest.mark.parametrize("name", _short_names())
def test_every_optimiser_of_optax_lowers_the_loss(name):
    options = {"key": 0} if name == "noisy_sgd" else {}
    result = fit(optimiser=name, optimiser_options=options, learning_rate=0.05)["params"]
    assert np.square(X @ result - Y).mean() < np.square(Y).mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimiser": "lino"}, "Did you mean 'lion'"),
        ({"optimiser_options": {"epsilon": 1}}, "epsilon"),
        ({"optimiser": "math.sqrt"}, "gives no optax transformation"),
        ({"optimiser": "adagrad", "momentum": 0.9}, "takes no 'momentum'"),
        ({"optimiser": "rmsprop", "beta2": 0.9}, "takes no 'beta2'.*parameters: decay"),
        ({"optimiser": 3}, "should be a name"),
    ],
)
def test_a_wrong_optimiser_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        Optimiser.of(build(TrainConfig, settings))


@pytest.mark.parametrize("name", ["adamw", "amsgrad", "adafactor", lookahead])
def test_each_member_steps_as_if_it_had_an_optimiser_to_itself(name):
    optimiser, members = Optimiser.of(TrainConfig(optimiser=name)), Members("each", 3)
    generator = np.random.default_rng(0)
    params = {"each": jnp.ones((3, 2)), "shared": jnp.ones(2)}
    state = members.initial_state(optimiser, params)
    apart = [*params["each"][:, None], params["shared"]]
    states = list(map(optimiser.init, apart))

    def arguments(gradients):
        return 0.1, 0.0, None, None, gradients

    together = jax.jit(lambda *a: members.step(optimiser, *a[:3], *arguments(a[3])))
    alone = jax.jit(lambda *a: optimiser.step(*a[:2], *arguments(a[2])))
    for member in (0, 0, 2, 0, 1, 2):
        gradients = {"each": generator.normal(size=(1, 2)), "shared": generator.normal(size=2)}
        state, updated = together(member, state, members.take(params, member), gradients)
        params = members.put(params, updated, member)
        for place, gradient in ((member, gradients["each"]), (3, gradients["shared"])):
            states[place], apart[place] = alone(states[place], apart[place], gradient)
    assert_trees_close(params, {"each": jnp.vstack(apart[:3]), "shared": apart[3]}, rtol=1e-5)


def test_a_loss_per_row_is_weighted_per_row_and_skips_masked_labels():
    def squares(outputs, targets):
        return jnp.square(outputs - targets).sum(axis=1)

    weights = np.abs(Y)
    assert Regression(1, squares).loss(2 * Y, Y, weights) == pytest.approx((weights * Y**2).sum())
    known = np.float32([[1, 0], [1, 1]])
    gradient = jax.grad(Multilabel(2, squares).loss)(jnp.ones((2, 2)), jnp.zeros((2, 2)), known)
    np.testing.assert_allclose(gradient, 2 * known)
