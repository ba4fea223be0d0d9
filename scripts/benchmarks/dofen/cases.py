"""One training step, and one prediction, of 256 rows at the paper's defaults."""

import numpy as np

CASES = ("step_10_columns", "predict_10_columns", "step_50_columns", "predict_50_columns")


def data(case: str) -> dict[str, np.ndarray]:
    """Returns one batch, with as many columns as the case names."""
    generator = np.random.default_rng(0)
    features = generator.normal(size=(256, int(case.split("_")[1]))).astype(np.float32)
    return {"features": features, "classes": (features[:, 0] > 0).astype(np.int32)}
