"""Shapley values of a model's columns, against a background of other rows.

    φ_j(x) = mean over orders of the columns, and background rows b, of  f(S ∪ j) − f(S)

where S are the columns before j, and f(S) is the output for x's values in S and b's in the rest.
Along one order these steps add up to f(x) − f(b), so even a sample of the orders adds up exactly.
"""

import importlib.util
import itertools
import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from tabtree.data.dataset import count_rows
from tabtree.errors import InputError
from tabtree.explain.effects import Mixer

_MOST_EXACT = 6  # columns: all their subsets cost about as much as a sample of orders of twenty
_FEWEST_ORDERS = 16  # each is also taken backwards
_CELLS_AT_A_TIME = 2**24


class Attributions(NamedTuple):
    """values.sum(axis=1) + base_values is the output that `output_names` names.

    With several outputs, both have a last axis of them.
    """

    values: np.ndarray  # [rows, columns]
    base_values: np.ndarray  # [rows]: the mean output over the background
    data: np.ndarray  # [rows, columns]: the inputs
    feature_names: list[str]
    output_names: Any

    def for_shap(self) -> Any:
        """shap's plots take only its own class, which has these attributes too."""
        if importlib.util.find_spec("shap") is None:
            return self
        with warnings.catch_warnings(action="ignore"):  # of its own use of matplotlib
            import shap

        return shap.Explanation(**self._asdict())


def attributions(model: Any, inputs: Any, background: Any = None) -> Attributions:
    """`model` is a `TrainedModel`. Of two classes, the output is the second's probability."""
    rows, readable = model.readable_rows(inputs)
    if not (n_rows := count_rows(rows)):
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
    if len(base) == 1 or (targets.kind == "classification" and len(base) == 2):
        values, bases, names = values[..., -1], bases[:, -1], names[-1] if names else "prediction"  # type: ignore[assignment]
    return Attributions(values, bases, _data(model, rows), model.input_names, names)


def _values(mixer: Mixer) -> tuple[np.ndarray, np.ndarray]:
    """[rows, players, outputs], and the base [outputs]."""
    is_exact = 2**mixer.n_players * mixer.n_background <= 2**_MOST_EXACT * 32
    every = np.arange(mixer.n_background)
    bases = mixer.outputs(0 * every, np.zeros((len(every), mixer.n_players), bool), every)
    kept, others, add_up = _all_subsets(mixer) if is_exact else _some_orders(mixer, bases)
    step, found = max(_CELLS_AT_A_TIME // kept.size, 1), []
    for rows in np.split(np.arange(mixer.n_rows), range(step, mixer.n_rows, step)):
        mixtures = rows.repeat(len(kept)), np.tile(kept, (len(rows), 1)), np.tile(others, len(rows))
        found.append(add_up(mixer.outputs(*mixtures).reshape(len(rows), len(kept), -1)))
    return np.concatenate(found), bases.mean(axis=0)


def _all_subsets(mixer: Mixer) -> tuple[np.ndarray, np.ndarray, Any]:
    """Each mixture's kept players and background row; and a function from their outputs to φ."""
    n, count = mixer.n_players, mixer.n_background
    subsets = np.array(list(itertools.product((False, True), repeat=n)))
    # The share of the orders in which just some k other players come first.
    shares = np.array([1 / (n * math.comb(n - 1, k)) for k in range(n)] + [0])
    sizes = subsets.sum(axis=1, keepdims=True)
    weights = np.where(subsets, shares[sizes - 1], -shares[sizes]).repeat(count, axis=0) / count
    others = np.tile(np.arange(count), len(subsets))
    return subsets.repeat(count, axis=0), others, lambda outputs: weights.T @ outputs


def _some_orders(mixer: Mixer, bases: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
    """As `_all_subsets`. An order and its reverse are exact together for pairwise interactions."""
    n, count = mixer.n_players, mixer.n_background
    others = np.tile(np.arange(count), math.ceil(_FEWEST_ORDERS / count))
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
    return mixtures, np.r_[0, others.repeat(n - 1)], add_up


def _data(model: Any, rows: Any) -> np.ndarray:
    if hasattr(model.encoder, "read"):
        frame = model.encoder.read(rows).reindex(columns=model.input_names)
        return frame.to_numpy(object if model.encoder.categorical else None)
    return np.reshape(rows.toarray() if hasattr(rows, "toarray") else rows, (count_rows(rows), -1))
