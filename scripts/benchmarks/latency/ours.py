"""Our estimators, as a user calls them."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import tabtree

_FIRST_FIT = """
import numpy, tabtree
tabtree.{}(random_state=0).fit(numpy.load("features.npy"), numpy.load("classes.npy"))
"""


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the function to time: a prediction, or a new process that imports and fits."""
    estimator = f"{case.partition('_')[0]}Classifier"
    if estimator == "GroveClassifier" and estimator not in dir(tabtree):
        estimator = "DOFENClassifier"  # its name in release 0.1.0
    if case.endswith("first_fit"):
        for name in ("features", "classes"):
            np.save(name, data[name])  # into the worker's scratch folder
        command = [sys.executable, "-c", _FIRST_FIT.format(estimator)]
        return partial(subprocess.run, command, check=True)

    # The epochs do not change a model's size. Without patience, an ELCN keeps all its members.
    settings = {} if case.startswith("Blend") else {"epochs": 2, "patience": None}
    model = getattr(tabtree, estimator)(random_state=0, **settings)
    as_frame = _mixed_frame if "mixed" in case else _numeric_frame
    model.fit(as_frame(data["features"]), data["classes"])
    return partial(model.predict_proba, as_frame(data["new_features"]))


def _numeric_frame(features: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(features.astype(np.float64)).add_prefix("x")


def _mixed_frame(features: np.ndarray) -> pd.DataFrame:
    """Returns 14 columns of floats, one with missing values; a flag; a date; and 4 categories."""
    frame = _numeric_frame(features)
    frame["x13"] = frame["x13"].where(np.arange(len(frame)) % 10 > 0)
    frame["x14"] = frame["x14"] > 0
    frame["x15"] = pd.to_datetime((1.6e9 + 3e7 * frame["x15"]).round(), unit="s")
    for name, levels_per_unit in (("x16", 0.5), ("x17", 1), ("x18", 2), ("x19", 8)):
        frame[name] = [f"level {level}" for level in np.floor(levels_per_unit * frame[name])]
    return frame.astype({"x19": "category"})
