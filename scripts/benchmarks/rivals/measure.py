"""One model on one table, in a process of its own."""

import importlib
import json
import statistics
import sys
import time
import timeit

import numpy as np

from benchmarks.worker import peak_megabytes

# Each at its defaults, but for the seed and for printing.
MODELS = {
    "blend": ("tabtree", "BlendClassifier", {}),
    "grove": ("tabtree", "GroveClassifier", {}),
    "catboost": ("catboost", "CatBoostClassifier", {"verbose": 0, "allow_writing_files": False}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"verbose": -1}),
}


def table(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows and classes. Six columns matter, by a product, a wave, a corner and a slope."""
    generator = np.random.default_rng(seed)
    rows = generator.standard_normal((n_rows, 20), np.float32)
    a, b, c, d, e, f = rows.T[:6]
    signal = a * b + np.sin(2 * c) + 2 * ((d > 0) & (e > 0)) - 0.5 + 0.5 * f
    return rows, (signal + 0.5 * generator.standard_normal(n_rows) > 0).astype(np.int32)


def measure(name: str, n_rows: int) -> dict[str, float]:
    """Times a fit, a prediction of as many rows and one of a single row, and scores new rows."""
    module, estimator, settings = MODELS[name]
    model = getattr(importlib.import_module(module), estimator)(random_state=0, **settings)
    (rows, classes), (new_rows, new_classes) = table(n_rows, 0), table(10_000, 1)
    started = time.perf_counter()
    model.fit(rows, classes)
    figures = {"first fit": time.perf_counter() - started}
    figures["accuracy"] = float((model.predict(new_rows) == new_classes).mean())
    for key, part, count in (("batch", rows, 3), ("one row", rows[:1], 101)):
        timer = timeit.Timer(lambda part=part: model.predict_proba(part))  # type: ignore[misc]
        figures[key] = statistics.median(timer.repeat(count, 1))
    return figures | {"memory": peak_megabytes()}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
