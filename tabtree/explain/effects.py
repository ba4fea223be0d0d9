"""What a model predicts when some of a row's columns are taken from a background of other rows."""

from typing import Any, Protocol

import jax
import numpy as np
import pandas as pd

from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError

N_BACKGROUND = 32
_VALUES_AT_A_TIME = 2**21


class Predictor(Protocol):
    """A `TrainedModel`."""

    @property
    def encoder(self) -> Any: ...

    @property
    def background(self) -> Arrays: ...

    def predict_encoded(self, encoded: Any) -> np.ndarray: ...


def background_of(encoded: Any, layout: Layout, seed: int) -> Arrays:
    """Rows that have each column's spread of values, but are nobody's: a model file gets shared.

    Sparse rows and images have none. Their background is zero.
    """
    if not (isinstance(encoded, dict) and "numeric" in encoded):
        return {}
    generator, levels = np.random.default_rng(seed), (np.arange(N_BACKGROUND) + 0.5) / N_BACKGROUND
    sample = {name: rows[:: 1 + len(rows) // 20_000] for name, rows in encoded.items()}
    picks = {  # for each cell, the row that it comes from
        name: generator.permuted(own.argsort(axis=0)[(levels * len(own)).astype(int)], axis=0)
        for name, own in sample.items()
    }
    if layout.gap_columns:
        picks["gaps"] = picks["numeric"][:, list(layout.gap_columns)]
    return {name: np.take_along_axis(own, picks[name], axis=0) for name, own in sample.items()}


class Mixer:
    """A player is what is kept or replaced as one: a column, a pixel, or a sparse row's value."""

    def __init__(self, model: Predictor, encoded: Arrays, background: Arrays | None = None) -> None:
        if not isinstance(encoded, dict):
            raise InputError("Graphs have no columns to attribute to. `explain` weighs vertices.")
        self._model, self._rows = model, jax.tree.map(np.asarray, encoded)
        encoder, self.n_rows = model.encoder, len(next(iter(self._rows.values())))
        if isinstance(encoder, TableEncoder):
            places, names = pd.factorize(np.array(encoder.source_names, object))
            split = np.split(places, [encoder.layout.n_numeric])
            self._players = dict(zip(("numeric", "categorical"), split, strict=True))
            if encoder.gap_columns:
                self._players["gaps"] = places[list(encoder.gap_columns)]
            self.names = list(names)
            self._background = background or model.background or _neutral(encoder)
        else:
            key = "values" if "values" in encoded else "pixels"
            if background and key == "values":
                raise InputError("The background of sparse rows is always zero.")
            first = self._rows[key][:1]
            self._players = {key: np.arange(first.size).reshape(first.shape[1:])}
            self.names, self._background = encoder.feature_names, background or {key: 0 * first}
        self.n_players = 1 + max(int(own.max(initial=0)) for own in self._players.values())
        self.n_background = len(next(iter(self._background.values())))

    def outputs(self, rows: np.ndarray, kept: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[mixtures, outputs]. One is a row, whose players not `kept` are a background row's."""
        size, found = max(_VALUES_AT_A_TIME // self.n_players // 256, 1) * 256, []
        for part in (slice(start, start + size) for start in range(0, len(rows), size)):
            mixed = {name: own[rows[part]] for name, own in self._rows.items()}
            for name, players in self._players.items():
                theirs = self._background[name][others[part]]
                mixed[name] = np.where(kept[part][:, players], mixed[name], theirs)
            found.append(self._model.predict_encoded(mixed))
        return np.concatenate(found, dtype=np.float64)

    def by_column(self, by_player: np.ndarray) -> np.ndarray:
        """[rows, players, ...] → [rows, `names`, ...]."""
        if "indices" not in self._rows:
            return by_player
        found = np.zeros((self.n_rows, len(self.names), *by_player.shape[2:]))
        np.add.at(found, (np.arange(self.n_rows)[:, None], self._rows["indices"]), by_player)
        return found


def column_effects(model: Predictor, inputs: Any, n_draws: int) -> pd.DataFrame:
    """[rows, columns]: how far the outputs move when one column takes other rows' values.

    Numbers and categories are treated alike, and a value counts as often as training had it.
    """
    mixer = Mixer(model, encoded := model.encoder.encode(inputs))
    outputs, n_draws = model.predict_encoded(encoded), min(n_draws, mixer.n_background)
    effects, draws = np.zeros((mixer.n_rows, mixer.n_players)), mixer.n_rows * n_draws
    step = max(_VALUES_AT_A_TIME // (draws * mixer.n_players), 1)
    for players in np.split(np.arange(mixer.n_players), range(step, mixer.n_players, step)):
        row, place, draw = np.indices((mixer.n_rows, len(players), n_draws)).reshape(3, -1)
        kept = players[place, None] != np.arange(mixer.n_players)
        found = mixer.outputs(row, kept, (row * n_draws + draw) % mixer.n_background)
        moves = (found - outputs[row]).reshape(mixer.n_rows, len(players), n_draws, -1)
        effects[:, players] = np.abs(moves.mean(axis=2)).sum(axis=2)
    return pd.DataFrame(mixer.by_column(effects), columns=mixer.names)


def _neutral(encoder: TableEncoder) -> Arrays:
    """For a file that has no background: numbers at their medians, and categories in turn."""
    medians = encoder.scaler.transform(encoder.scaler.medians[None], encoder.feature_names)
    counts = np.array(encoder.layout.cardinalities, np.int32)
    rows = np.arange(N_BACKGROUND if len(counts) else 1, dtype=np.int32)[:, None]
    codes = np.minimum(1 + rows % np.maximum(counts - 1, 1), counts - 1)
    return {"numeric": medians.repeat(len(rows), axis=0), "categorical": codes}
