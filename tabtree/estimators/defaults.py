"""Where the estimators' defaults differ from those of the models' `Config`, which are the papers'.

Grove has no entry, since its `Config` has its estimators' defaults.
"""

from typing import Any

_SHARED: dict[str, Any] = {
    "batch_size": "auto",
    "optimiser": "adamw",
    "learning_rate": 0.01,
    "schedule": "cosine",
    "patience": 40,
}

DOFEN = _SHARED | {
    "n_train_forests": 8,
    "schedule": "constant",
    "learning_rate": 0.005,
    "patience": 25,
    "tolerance": "auto",
    "calibrate": True,
}

LCN = _SHARED | {
    "dropconnect": "auto",
    "epochs": 100,
    "patience": None,
    "restore_best": "auto",
    "calibrate": True,
}
LCN_DENSE, LCN_SPARSE = {"dropconnect": 0.1}, {"dropconnect": 0.75}  # what "auto" stands for

ELCN = _SHARED | {
    "variant": "alcn",
    "shrinkage": 0.3,
    "epochs": 20,
    "patience": 5,
    "calibrate": True,
    **dict.fromkeys(("n_members", "n_bags", "overshoot", "dropconnect", "learning_rate"), "auto"),
}
# What "auto" stands for. On fingerprints, boosting fits the noise, and a bag does better.
ELCN_DENSE = {
    "n_members": 16,
    "n_bags": 1,
    "overshoot": 0.0,
    "dropconnect": 0.0,
    "learning_rate": 0.03,
}
ELCN_SPARSE = {
    "n_members": 1,
    "n_bags": 8,
    "overshoot": 0.5,
    "dropconnect": 0.75,
    "learning_rate": 0.008,
}

SBN_MAX_TREES = 32  # for n_trees="auto", if there are more classes than that
SBN = _SHARED | {
    "n_trees": "auto",
    "scaling": "ranks",
    "n_bags": 4,
    "calibrate": True,
    "epochs": 60,
    "warmup_epochs": 2,
    "learning_rate": 0.03,
    "weight_decay": 0.05,
    "patience": None,
    "restore_best": False,
}

DNDF = _SHARED | {
    "backbone": "mlp",
    "trees_per_step": "all",
    "leaf_iterations": 3,
    "learning_rate": 0.003,
    "epochs": 60,
    "calibrate": True,
}

NETWORK = _SHARED | {"scaling": "quantile", "learning_rate": 0.003}

TREEG: dict[str, Any] = {
    "n_rounds": 100,
    "patience": 20,
    "min_leaf_size": 5,
    "edge_inputs": ("weights", "labels"),
}
