"""Shapley values of a model's columns, against a background of other rows.

    φ_j(x) = mean over orders of the columns, and background rows b, of  f(S ∪ j) − f(S)

where S are the columns before j, and f(S) is the output for x's values in S and b's in the rest.
Along one order these steps add up to f(x) − f(b), so even a sample of the orders adds up exactly.
"""

from __future__ import annotations

import importlib.util
import itertools
import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from tabtree.data.dataset import count_rows
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.molecule_rows import table_encoder_of
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError
from tabtree.explain.effects import N_BACKGROUND, Mixer
from tabtree.explain.partial_dependence import format_value

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel

_MAX_EXACT_COLUMNS = 6  # all their subsets cost about as much as sampled orders of twenty
_MIN_ORDERS = 16  # each is also taken backwards
_CELLS_AT_A_TIME = 2**24


class Attributions(NamedTuple):
    """Shapley values, where `values.sum(axis=1) + base_values` is the model's output.

    With several outputs, `values` and `base_values` have a last axis of them.

    Attributes:
        values: Each column's signed part in each row's output: [rows, columns].
        base_values: The mean output over the background: [rows].
        data: The inputs: [rows, columns]. Categories and dates are text.
        feature_names: The columns' names.
        output_names: The name of the output, or a list of several.
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    output_names: str | list[str]

    def for_shap(self) -> Any:
        """Returns these as a `shap.Explanation`, which shap's plots need, if shap is installed."""
        if importlib.util.find_spec("shap") is None:
            return self
        with warnings.catch_warnings(action="ignore"):  # of its own use of matplotlib
            import shap

        return shap.Explanation(**self._asdict())


class _Plan(NamedTuple):
    """The mixtures to predict for each row, and how their outputs give φ."""

    kept: np.ndarray  # bool [mixtures, players]
    others: np.ndarray  # int [mixtures]: the background row
    add_up: Callable[[np.ndarray], np.ndarray]  # [rows, mixtures, ...] → [rows, players, ...]


def attributions(model: TrainedModel, inputs: Inputs, background: Inputs = None) -> Attributions:
    """Computes each column's Shapley value in each row's prediction.

    Args:
        model: A model of tables, sparse rows, fingerprints or images.
        inputs: The rows to explain.
        background: Rows whose values stand in for the columns that are left out. By default, those
            in the model file.

    Returns:
        Parts of the prediction in the user's units, or of the probabilities: of two classes, the
        second's. A molecule that cannot be read gets NaN.
    """
    rows, readable = model.readable_rows(inputs)
    n_rows = count_rows(rows)
    if not n_rows:
        raise InputError("There are no rows to explain.")
    others = None if background is None else model.encoder.encode(model.as_rows(background))
    mixer = Mixer(model, model.encoder.encode(rows), others)
    by_player, base = _values(mixer)
    used = mixer.by_column(by_player)
    values = np.zeros((n_rows, len(model.input_names), len(base)))
    places = {name: place for place, name in enumerate(model.input_names)}
    values[:, [places[name] for name in mixer.names]] = used

    targets, names = model.target_encoder, [str(label) for label in model.classes_]
    if not model.fitted.task.gives_probabilities:
        values, base = values * targets.spread, base * targets.spread + targets.centre
    else:
        names = [f"P({name})" for name in names]
    bases = np.tile(base, (n_rows, 1))
    if readable is not None:
        values[~readable], bases[~readable] = np.nan, np.nan
    data = _data(model, rows)
    if len(base) == 1 or (targets.kind == "classification" and len(base) == 2):
        name = names[-1] if names else "prediction"
        return Attributions(values[..., -1], bases[:, -1], data, model.input_names, name)
    return Attributions(values, bases, data, model.input_names, names)


def _values(mixer: Mixer) -> tuple[np.ndarray, np.ndarray]:
    """Returns φ [rows, players, outputs], and the mean output over the background [outputs]."""
    is_exact = 2**mixer.n_players * mixer.n_background <= 2**_MAX_EXACT_COLUMNS * N_BACKGROUND
    every = np.arange(mixer.n_background)
    bases = mixer.outputs(0 * every, np.zeros((len(every), mixer.n_players), bool), every)
    kept, others, add_up = _all_subsets(mixer) if is_exact else _some_orders(mixer, bases)
    step, parts = max(_CELLS_AT_A_TIME // kept.size, 1), []
    for rows in np.split(np.arange(mixer.n_rows), range(step, mixer.n_rows, step)):
        mixtures = rows.repeat(len(kept)), np.tile(kept, (len(rows), 1)), np.tile(others, len(rows))
        parts.append(add_up(mixer.outputs(*mixtures).reshape(len(rows), len(kept), -1)))
    return np.concatenate(parts), bases.mean(axis=0)


def _all_subsets(mixer: Mixer) -> _Plan:
    """Plans the exact values, from every subset of the players with every background row."""
    n, count = mixer.n_players, mixer.n_background
    subsets = np.array(list(itertools.product((False, True), repeat=n)))
    # The share of the orders in which just some k other players come first.
    shares = np.array([1 / (n * math.comb(n - 1, k)) for k in range(n)] + [0])
    sizes = subsets.sum(axis=1, keepdims=True)
    weights = np.where(subsets, shares[sizes - 1], -shares[sizes]).repeat(count, axis=0) / count
    others = np.tile(np.arange(count), len(subsets))
    return _Plan(subsets.repeat(count, axis=0), others, lambda outputs: weights.T @ outputs)


def _some_orders(mixer: Mixer, bases: np.ndarray) -> _Plan:
    """Plans a sample of orders. One and its reverse together are exact for pairs of players."""
    n, count = mixer.n_players, mixer.n_background
    others = np.tile(np.arange(count), math.ceil(_MIN_ORDERS / count))
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(n), (len(others), 1)), axis=1)
    ranks, others = np.vstack([ranks, n - 1 - ranks]), np.tile(others, 2)
    # Every order starts at its background row and ends at the row itself, which is predicted once.
    kept = ranks[:, None] < np.arange(1, n)[:, None]  # [orders, steps between, players]

    def add_up(outputs: np.ndarray) -> np.ndarray:
        between = outputs[:, 1:].reshape(len(outputs), len(ranks), n - 1, outputs.shape[-1])
        first, last = np.broadcast_arrays(bases[others, None], outputs[:, :1, None])
        steps = np.diff(between, axis=2, prepend=first, append=last)
        return np.take_along_axis(steps, ranks[None, :, :, None], axis=2).mean(axis=1)

    mixtures = np.vstack([np.ones((1, n), bool), kept.reshape(-1, n)])
    return _Plan(mixtures, np.r_[0, others.repeat(n - 1)], add_up)


def _data(model: TrainedModel, rows: Inputs) -> np.ndarray:
    """Returns the rows' values for the model's `input_names`: [rows, columns]."""
    encoder = table_encoder_of(model.encoder)
    if isinstance(rows, Molecules):
        bits = rows.bits.toarray()
        return bits if encoder is None else np.hstack([bits, _table_data(encoder, rows.table)])
    if encoder is not None:
        return _table_data(encoder, rows)
    return np.reshape(rows.toarray() if hasattr(rows, "toarray") else rows, (count_rows(rows), -1))


def _table_data(encoder: TableEncoder, rows: Inputs) -> np.ndarray:
    """Gives each column one type, since shap's plots sort it: floats, or else text."""
    frame = encoder.read(rows)
    columns = {}
    for column in encoder.numeric + encoder.categorical:
        cells = frame[column.name]
        if column.kind == "number":
            columns[column.name] = column.numbers(cells)
        else:
            columns[column.name] = np.array([format_value(cell) for cell in cells], object)
    return pd.DataFrame(columns).reindex(columns=encoder.input_names).to_numpy()
