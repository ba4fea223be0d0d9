"""The models that suit some data, and one fold's trial of one of them."""

import importlib.util
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tabtree.data.examples import Examples
from tabtree.data.reading.for_fitting import Loaded
from tabtree.errors import InputError, listing
from tabtree.names import is_dotted
from tabtree.own_data.fitting import choose, config_class, is_graphs

# The quickest first, so that a time limit costs the fewest models.
_BUILT_IN = (
    *("cart", "lightgbm", "xgboost", "random_forest", "catboost", "gbdt", "mlp"),
    *("lcn", "sbn", "elcn", "dndf", "dofen", "gcn", "gin", "treeg"),
)
_LIBRARIES = ("lightgbm", "xgboost", "catboost")


class Trial(NamedTuple):
    scores: dict[str, float]
    fit_seconds: float
    predict_seconds: float  # per row
    n_bytes: int


def suitable_models(loaded: Loaded, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The models to try, and those that would suit but are not installed."""

    def suits(name: str) -> bool:
        config = config_class(name)
        return config.takes_graphs == is_graphs(loaded) and loaded.task in config.tasks

    suitable = list(filter(suits, _BUILT_IN))
    wanted = [name if is_dotted(name) else name.lower() for name in wanted]
    for name in wanted:
        if not suits(name):
            raise InputError(f"{name!r} does not suit this data. These do: {listing(suitable)}.")
    chosen = [name for name in dict.fromkeys([*suitable, *wanted]) if name in wanted or not wanted]
    absent = [n for n in chosen if n in _LIBRARIES and importlib.util.find_spec(n) is None]
    return [name for name in chosen if name not in absent], absent


def run_trial(
    name: str, loaded: Loaded, held: np.ndarray, seed: int, metric: str = "loss"
) -> Trial:
    examples = Examples(loaded.inputs, loaded.targets)
    train = examples.take(np.setdiff1d(np.arange(len(loaded.targets)), held))
    test = examples.take(held)
    start = time.perf_counter()
    model = choose(loaded, name, {}, seed, verbose=False).fit(train)
    fit_seconds = time.perf_counter() - start
    scores = model.evaluate(
        test.inputs, test.targets, [metric]
    )  # which also compiles the prediction
    start = time.perf_counter()
    model.predict(test.inputs)
    predict_seconds = (time.perf_counter() - start) / len(held)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.safetensors"))
        return Trial(scores, fit_seconds, predict_seconds, path.stat().st_size)
