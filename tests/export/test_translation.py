"""The parts of an ONNX graph, each against the code that it stands for."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.special

from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError
from tabtree.export.builder import Builder
from tabtree.export.categories import category_codes, takes_text
from tabtree.export.preprocessing import normal_quantile
from tabtree.export.translation import translate

runtime = pytest.importorskip("onnxruntime")
ROWS = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
ACTIVATIONS = "gelu silu elu selu celu softplus log_sigmoid leaky_relu relu6 hard_swish hard_tanh"
ACTIVATIONS += " soft_sign mish squareplus glu softmax log_softmax standardize"
FUNCTIONS = {name: getattr(jax.nn, name) for name in ACTIVATIONS.split()} | {
    "exact gelu": lambda x: nn.gelu(x, approximate=False),
    "powers": lambda x: x**3 + x**-2 + jnp.exp2(x) + jnp.abs(x) ** 0.3,
    "logsumexp": lambda x: jax.nn.logsumexp(x, axis=1, keepdims=True),
    "layer norm": lambda x: nn.LayerNorm(use_bias=False, use_scale=False).apply({}, x),
    "hard choice": lambda x: nn.one_hot(x.argmax(axis=1), 4) + jnp.round(x),
    "running": lambda x: jnp.cumsum(x, axis=1) * x.prod(axis=1, keepdims=True),
    "any": lambda x: jnp.where((x > 1).any(axis=1, keepdims=True), x, jnp.arcsinh(x)),
    "remat": jax.checkpoint(lambda x: jnp.tile(jnp.roll(x, 1, axis=1), (1, 2))),
}


def serve(graph, feed):
    session = runtime.InferenceSession(graph.finished().SerializeToString())
    return session.run(None, feed)[0]


def translated(function):
    graph, feed = Builder(), dict(zip("abcd", ROWS.T.copy(), strict=True))
    for name in feed:
        graph.add_input(name, np.float32)
    (value,) = translate(graph, function, {graph.side_by_side(list(feed)): (4, np.float32)})
    graph.add_output("y", value, np.float32, jax.eval_shape(function, ROWS).shape[1])
    return serve(graph, feed)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_usual_functions_of_a_network_are_translated(name):
    expected = jax.jit(FUNCTIONS[name])(ROWS)
    np.testing.assert_allclose(translated(FUNCTIONS[name]), expected, rtol=1e-5, atol=1e-5)


def test_a_primitive_with_no_rule_is_named():
    with pytest.raises(InputError, match="no rule for JAX's 'sort'"):
        translated(jnp.sort)


@pytest.mark.parametrize("tail", [1e-4, 1e-7])
def test_the_normal_quantile_is_scipys(tail):
    low = np.r_[0, np.geomspace(1e-8, 0.5, 200)]
    ranks = np.r_[low, 1 - low]
    with jax.enable_x64():
        quantiles = jax.jit(normal_quantile, static_argnums=1)(ranks, tail)
    expected = scipy.special.ndtri(ranks.clip(tail, 1 - tail))
    np.testing.assert_allclose(quantiles, expected, rtol=0, atol=2e-9)


def served_codes(train, later):
    columns, graph = TableEncoder.fit(pd.DataFrame(train), "raw").categorical, Builder()
    for column in columns:
        graph.add_input(column.name, object if takes_text(column) else np.float64)
    graph.add_output("y", category_codes(graph, columns), np.int32, len(columns))
    return serve(graph, {name: np.array(cells, object) for name, cells in later.items()}), columns


def test_a_category_is_found_under_the_spellings_that_the_model_knows():
    train = {"town": ["New York", "Zürich", "York"], "pad": ["a", " a", "b"]}
    towns = [" New York", "New  York\t", "\xa0Zu\u0308rich\r", "YORK", "New", "New York City", " "]
    later = {"town": towns, "pad": ["a", " a", " b ", "B", "", "?", "a b"]}
    codes, columns = served_codes(train, later)
    assert codes[:3].tolist() == [[1, 2], [1, 1], [3, 3]]
    for place, column in enumerate(columns):
        expected, _ = column.codes(pd.Series(later[column.name]))
        np.testing.assert_array_equal(codes[:, place], expected)
    alone, _ = served_codes({"town": train["town"]}, {"town": towns})
    np.testing.assert_array_equal(alone[:, 0], codes[:, 0])


@pytest.mark.parametrize(
    "cells",
    [
        pd.cut([0.5, 1.5, 2.5], [0, 1, 2, 3]),
        pd.Categorical(pd.period_range("2020-01", periods=3, freq="M")),
        pd.Categorical([2**60, 2**60 + 1, 2**60 + 2]),
    ],
)
def test_categories_that_no_float_holds_are_fed_as_text(cells):
    codes, _ = served_codes({"c": cells}, {"c": [str(cell) for cell in cells]})
    assert codes.ravel().tolist() == [1, 2, 3]
