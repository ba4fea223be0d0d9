"""SBN layer by layer, in float64."""

import numpy as np
from scipy.special import expit


def matrices(variables, n_features):
    arrays = {**variables.get("frozen", {}), **variables["params"]}
    w2 = np.asarray(arrays["w2"], float) * np.asarray(variables["structure"]["w2_mask"])
    w1 = np.zeros(w2.shape[1] * n_features)
    w1[np.asarray(variables["structure"]["w1_cells"])] = arrays["w1"]
    return arrays["r1"] * w1.reshape(-1, n_features), arrays["r2"] * w2


def forward(variables, rows, train):
    """Returns the logits, and the running statistics after this batch."""
    w1, w2 = matrices(variables, rows.shape[1])
    running = {}

    def norm(name, values):
        params, old = variables["params"][name], in_float64(variables["batch_stats"][name])
        mean, variance = (
            (values.mean(0), values.var(0)) if train else (old["mean"], old["variance"])
        )
        running[name] = {
            "mean": 0.9 * old["mean"] + 0.1 * values.mean(0),
            "variance": 0.9 * old["variance"] + 0.1 * values.var(0, ddof=1),
        }
        return (values - mean) / np.sqrt(variance + 1e-5) * params["scale"] + params["shift"]

    hidden = norm("branch_norm", norm("input_norm", rows.astype(float)) @ w1.T)
    return norm("output_norm", hidden * expit(hidden)) @ w2.T, running


def in_float64(arrays):
    return {name: np.asarray(array, float) for name, array in arrays.items()}
