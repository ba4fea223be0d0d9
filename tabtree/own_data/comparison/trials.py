"""The models that suit some data, and one fold's trial of one of them."""

import dataclasses
import importlib.util
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tabtree.data.reading.for_fitting import Loaded
from tabtree.data.splits import hold_out
from tabtree.errors import InputError, listing, unknown
from tabtree.estimators.base import MIN_VALIDATION_ROWS, automatic_batch_size
from tabtree.models.contract import baseline_names, find_model
from tabtree.models.trained import Examples, TrainedModel, fit_model
from tabtree.own_data.fitting import choose_estimator, fit_estimator, is_graphs
from tabtree.training.config import TrainConfig

# The quickest first, so that a time limit costs the fewest models.
_FOR_TABLES = (
    *("cart", "lightgbm", "xgboost", "random_forest", "catboost", "gbdt", "mlp"),
    *("lcn", "sbn", "elcn", "dndf", "dofen"),
)
_FOR_GRAPHS = ("gcn", "gin", "treeg")
_LIBRARIES = ("lightgbm", "xgboost", "catboost")


class Trial(NamedTuple):
    scores: dict[str, float]
    fit_seconds: float
    predict_seconds: float  # per row
    n_bytes: int


def suitable_models(loaded: Loaded, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The models to try, and those that would suit but are not installed."""
    suitable = [
        name
        for name in (_FOR_GRAPHS if is_graphs(loaded) else _FOR_TABLES)
        if loaded.task in find_model("lcn" if name == "elcn" else name).Config.tasks
    ]
    wanted = [name.lower() for name in wanted]
    for name in wanted:
        if name not in _FOR_TABLES + _FOR_GRAPHS:
            raise unknown("model", name, _FOR_TABLES + _FOR_GRAPHS)
        if name not in suitable:
            raise InputError(f"{name!r} does not suit this data. These do: {listing(suitable)}.")
    chosen = [name for name in suitable if name in wanted or not wanted]
    absent = [n for n in chosen if n in _LIBRARIES and importlib.util.find_spec(n) is None]
    return [name for name in chosen if name not in absent], absent


def run_trial(name: str, loaded: Loaded, held: np.ndarray, seed: int) -> Trial:
    examples = Examples(loaded.inputs, loaded.targets)
    train = examples.take(np.setdiff1d(np.arange(len(loaded.targets)), held))
    test = examples.take(held)
    start = time.perf_counter()
    model = fit(name, loaded, train, seed)
    fit_seconds = time.perf_counter() - start
    scores = model.evaluate(test.inputs, test.targets)  # which also compiles the prediction
    start = time.perf_counter()
    model.predict(test.inputs)
    predict_seconds = (time.perf_counter() - start) / len(held)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.safetensors"))
        return Trial(scores, fit_seconds, predict_seconds, path.stat().st_size)


def fit(name: str, loaded: Loaded, train: Examples, seed: int) -> TrainedModel:
    """Ours as `tabtree fit` trains them, and a baseline with its own defaults."""
    if name not in baseline_names():
        estimator = choose_estimator(loaded, name, {"verbose": False}, seed)
        return fit_estimator(estimator, loaded, train)

    config, validation = find_model(name).Config(), None
    if isinstance(config, TrainConfig):  # like ours, a network keeps its best epoch
        kept, held = hold_out(train.targets, 0.1, loaded.task == "classification", seed)
        if len(held) >= MIN_VALIDATION_ROWS:
            train, validation = train.take(kept), train.take(held)
        config = dataclasses.replace(
            config,
            restore_best=validation is not None,
            batch_size=automatic_batch_size(len(train.targets)),
        )
    model = fit_model(name, config, loaded.task, train, validation, seed)
    return dataclasses.replace(model, notes={"source": loaded.notes})
