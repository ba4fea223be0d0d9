"""What is checked, at a tiny size, and what is timed, at the papers' sizes. No data is fetched."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.datasets import load_digits

from tabtree.runs.config import RunConfig, resolve
from tabtree.runs.config_files import read_config

_LENET = {
    "backbone": "lenet",
    "backbone_options": {"channels": (8,), "width": 32, "dropout": 0.1},
    "trees_per_step": "all",
    "learning_rate": 0.01,
}

# A packaged config, changes to its model, and another data set if it needs one.
Case = tuple[str, dict[str, Any], str | None]
CHECKED: dict[str, Case] = {
    "dofen": ("dofen/tiny", {"dropout": 0.1}, None),
    "grove": ("grove/tiny", {}, None),
    "lcn": ("lcn/tiny", {}, None),
    "sbn": ("sbn/tiny", {}, None),
    "dndf": ("dndf/tiny", {}, None),
    "treeg": ("treeg/tiny", {}, None),
    "dndf-lenet": ("dndf/tiny", _LENET, f"{__name__}.digit_images"),
    "mlp": ("baselines/mlp", {}, None),
    "gcn": ("baselines/gcn", {}, None),
    "gin": ("baselines/gin", {"schedule": "cosine"}, None),  # at a constant rate it need not settle
}
STACKED = ("dofen", "grove", "lcn", "sbn", "dndf", "mlp")
TIMED: dict[str, Case] = {
    "dofen": ("dofen/magic_telescope", {"epochs": 5}, f"{__name__}.table"),
    "lcn": ("lcn/bace", {"epochs": 5}, f"{__name__}.fingerprints"),
    "sbn": ("sbn/vehicle", {"epochs": 5}, f"{__name__}.table"),
    "dndf": ("dndf/letter", {"epochs": 3}, f"{__name__}.table"),
    "treeg": ("treeg/red_isolated_vertex", {"n_rounds": 5}, None),
}


def config_of(case: Case) -> RunConfig:
    """Returns a case's run config."""
    name, changes, data = case
    values = read_config(name, {f"model.{key}": value for key, value in changes.items()})
    return resolve(values | ({"data": {"name": data}} if data else {}))


def digit_images() -> tuple[np.ndarray, np.ndarray]:
    """Returns 700 digits as 8 × 8 images, with their classes."""
    digits = load_digits()
    return (15 * digits.images[:700]).astype(np.uint8), digits.target[:700]


def table() -> tuple[np.ndarray, np.ndarray]:
    """Returns random rows of 16 columns, in four classes."""
    rows = np.random.default_rng(0).normal(size=(2920, 16))
    return rows, rows[:, :4].argmax(axis=1)


def fingerprints() -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns sparse random bits, sized like the fingerprints of Bace, in two classes."""
    bits = np.random.default_rng(0).random((1700, 2048)) < 0.03
    return scipy.sparse.csr_array(bits), bits[:, :20].sum(axis=1) > 0
