"""What a model predicts when some of a row's columns are taken from a background of other rows."""

from typing import Protocol

import jax
import numpy as np
import pandas as pd

from tabtree.data.encoding.layout import Arrays, Encoded, Encoder, Inputs, Layout
from tabtree.data.encoding.tables import TableEncoder
from tabtree.errors import InputError

N_BACKGROUND = 32
_MAX_SAMPLED_ROWS = 20_000  # behind a background
_VALUES_AT_A_TIME = 2**21


class Predictor(Protocol):
    """The part of a `TrainedModel` that this module uses."""

    @property
    def encoder(self) -> Encoder:
        """The model's preprocessing."""

    @property
    def background(self) -> Arrays:
        """What `background_of` gave for the training rows."""

    def predict_encoded(self, encoded: Encoded) -> np.ndarray:
        """Returns the outputs [rows, outputs]."""


def background_of(encoded: Encoded, layout: Layout, seed: int) -> Arrays:
    """Makes 32 encoded rows that have each column's quantiles, shuffled column by column.

    So none of them is a training row, and a model file can be shared.

    Args:
        encoded: The encoded training rows.
        layout: Their layout.
        seed: Decides the shuffles.

    Returns:
        The rows. Sparse rows, images and graphs get none.
    """
    if not (isinstance(encoded, dict) and "numeric" in encoded):
        return {}
    generator, levels = np.random.default_rng(seed), (np.arange(N_BACKGROUND) + 0.5) / N_BACKGROUND
    sample = {name: rows[:: 1 + len(rows) // _MAX_SAMPLED_ROWS] for name, rows in encoded.items()}
    picks = {  # for each cell, the row that it comes from
        name: generator.permuted(rows.argsort(axis=0)[(levels * len(rows)).astype(int)], axis=0)
        for name, rows in sample.items()
    }
    if layout.gap_columns:
        picks["gaps"] = picks["numeric"][:, list(layout.gap_columns)]
    return {name: np.take_along_axis(rows, picks[name], axis=0) for name, rows in sample.items()}


class Mixer:
    """Predicts mixtures of a row and a background row.

    As in the game behind Shapley values, a player is what is kept or replaced as one: a column of a
    table, a pixel, or one value of a sparse row.

    Args:
        model: The model to ask.
        encoded: The rows to explain.
        background: Encoded rows to mix them with. By default these are the model's, or zero for
            sparse rows and images.

    Attributes:
        names: The user's columns.
        n_rows: The number of rows to explain.
        n_players: The number of players in a row.
        n_background: The number of background rows.
    """

    def __init__(
        self, model: Predictor, encoded: Encoded, background: Arrays | None = None
    ) -> None:
        if not isinstance(encoded, dict):
            raise InputError("Graphs have no columns to attribute to. `explain` weighs vertices.")
        self._model, self._rows = model, jax.tree.map(np.asarray, encoded)
        encoder, self.n_rows = model.encoder, len(next(iter(self._rows.values())))
        source_names = getattr(encoder, "source_names", None) or encoder.feature_names
        self._sources, names = pd.factorize(np.array(source_names, object))
        self.names: list[str] = list(names)
        if isinstance(encoder, TableEncoder):
            numeric, categorical = np.split(self._sources, [encoder.layout.n_numeric])
            self._players = {"numeric": numeric, "categorical": categorical}
            if encoder.gap_columns:
                self._players["gaps"] = self._sources[list(encoder.gap_columns)]
            self._background = background or model.background or _neutral(encoder)
        else:
            key = "values" if "values" in encoded else "pixels"
            if background and key == "values":
                raise InputError("The background of sparse rows is always zero.")
            first = self._rows[key][:1]
            self._players = {key: np.arange(first.size).reshape(first.shape[1:])}
            self._background = background or {key: 0 * first}
        self.n_players = 1 + max(int(players.max(initial=0)) for players in self._players.values())
        self.n_background = len(next(iter(self._background.values())))

    def outputs(self, rows: np.ndarray, kept: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Predicts the mixtures, a bounded number at a time.

        Args:
            rows: Each mixture's row: int [mixtures].
            kept: The players that keep that row's values: bool [mixtures, players].
            others: The background row that gives the rest: int [mixtures].

        Returns:
            float64 [mixtures, outputs].
        """
        size, outputs = max(_VALUES_AT_A_TIME // self.n_players // 256, 1) * 256, []
        for part in (slice(start, start + size) for start in range(0, len(rows), size)):
            mixed = {name: values[rows[part]] for name, values in self._rows.items()}
            for name, players in self._players.items():
                replacements = self._background[name][others[part]]
                mixed[name] = np.where(kept[part][:, players], mixed[name], replacements)
            outputs.append(self._model.predict_encoded(mixed))
        return np.concatenate(outputs, dtype=np.float64)

    def by_column(self, by_player: np.ndarray) -> np.ndarray:
        """Adds up values [rows, players, ...] by the columns of `names`: [rows, columns, ...]."""
        if "indices" not in self._rows:
            return by_player
        totals = np.zeros((self.n_rows, len(self.names), *by_player.shape[2:]))
        columns = self._sources[self._rows["indices"]]
        np.add.at(totals, (np.arange(self.n_rows)[:, None], columns), by_player)
        return totals


def column_effects(model: Predictor, inputs: Inputs, n_draws: int) -> pd.DataFrame:
    """Measures how far the outputs move when one column takes the background's values.

    Numbers and categories are treated alike, and a value counts as often as training had it.

    Args:
        model: The model to ask.
        inputs: The rows to explain.
        n_draws: How many background rows are tried for each row and column.

    Returns:
        [rows, columns]: the size of the mean move, summed over the outputs.
    """
    encoded = model.encoder.encode(inputs)
    mixer = Mixer(model, encoded)
    outputs, n_draws = model.predict_encoded(encoded), min(n_draws, mixer.n_background)
    effects = np.zeros((mixer.n_rows, mixer.n_players))
    step = max(_VALUES_AT_A_TIME // (mixer.n_rows * n_draws * mixer.n_players), 1)
    for players in np.split(np.arange(mixer.n_players), range(step, mixer.n_players, step)):
        row, place, draw = np.indices((mixer.n_rows, len(players), n_draws)).reshape(3, -1)
        kept = players[place, None] != np.arange(mixer.n_players)
        changed = mixer.outputs(row, kept, (row * n_draws + draw) % mixer.n_background)
        moves = (changed - outputs[row]).reshape(mixer.n_rows, len(players), n_draws, -1)
        effects[:, players] = np.abs(moves.mean(axis=2)).sum(axis=2)
    return pd.DataFrame(mixer.by_column(effects), columns=mixer.names)


def _neutral(encoder: TableEncoder) -> Arrays:
    """Makes a background for a file that has none: the medians, and each category in turn."""
    medians = encoder.scaler.transform(encoder.scaler.medians[None], encoder.feature_names)
    counts = np.array(encoder.layout.cardinalities, np.int32)
    rows = np.arange(N_BACKGROUND if len(counts) else 1, dtype=np.int32)[:, None]
    codes = np.minimum(1 + rows % np.maximum(counts - 1, 1), counts - 1)
    return {"numeric": medians.repeat(len(rows), axis=0), "categorical": codes}
