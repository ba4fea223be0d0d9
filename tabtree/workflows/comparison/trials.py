"""The models that suit some data, and one fold's trial of one of them."""

import importlib.util
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tabtree._utils.names import is_dotted
from tabtree.data.files.training_data import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import InputError, listing
from tabtree.workflows.fitting import choose, config_class, suits_inputs
from tabtree.workflows.scoring import scores_of

# The quickest first, so that a time limit costs the fewest models. The papers' other baselines run
# only when they are named.
_BUILT_IN = (
    *("cart", "lightgbm", "xgboost", "random_forest", "catboost", "gbdt", "mlp"),
    *("lcn", "sbn", "elcn", "dndf", "grove", "blend", "dofen", "gcn", "gin", "treeg"),
)
_LIBRARIES = ("lightgbm", "xgboost", "catboost")


class Trial(NamedTuple):
    """What one model gave on one fold.

    Attributes:
        scores: By name, on the held-out rows.
        fit_seconds: The time of the fit, with its compilation.
        predict_seconds: The time of a warm prediction, per row.
        n_bytes: The size of the model file.
    """

    scores: dict[str, float]
    fit_seconds: float
    predict_seconds: float
    n_bytes: int


def suitable_models(loaded: TrainingData, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the models to try, and those that would suit but are not installed."""

    def suits(name: str) -> bool:
        config = config_class(name)
        return suits_inputs(config, loaded) and loaded.task in config.tasks

    suitable = list(filter(suits, _BUILT_IN))
    wanted = [name if is_dotted(name) else name.lower() for name in wanted]
    for name in wanted:
        if not suits(name):
            raise InputError(f"{name!r} does not suit this data. These do: {listing(suitable)}.")
    chosen = [name for name in dict.fromkeys([*suitable, *wanted]) if name in wanted or not wanted]
    absent = [n for n in chosen if n in _LIBRARIES and importlib.util.find_spec(n) is None]
    return [name for name in chosen if name not in absent], absent


def run_trial(
    name: str, loaded: TrainingData, fold: Fold, seed: int, metric: str = "loss"
) -> Trial:
    """Fits the model `name` to a fold's training rows, and scores and times it on the others."""
    chosen = choose(loaded, name, {}, seed, verbose=False)
    train, test = map(chosen.examples.take, fold)
    start = time.perf_counter()
    model = chosen.fit(train)
    fit_seconds = time.perf_counter() - start
    scores = scores_of(model, model.outputs(test.inputs), test, metric)  # which also compiles
    start = time.perf_counter()
    model.predict(test.inputs)
    predict_seconds = (time.perf_counter() - start) / len(test.targets)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.safetensors"))
        return Trial(scores, fit_seconds, predict_seconds, path.stat().st_size)
