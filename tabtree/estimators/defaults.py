"""Where the estimators' settings differ from the models' own, which are the papers'."""

from typing import Any

_GRADIENTS: dict[str, Any] = {
    "batch_size": "auto",
    "optimiser": "adamw",
    "learning_rate": 0.01,
    "schedule": "cosine",
    "patience": 40,
}

DOFEN = _GRADIENTS | {
    "own_thresholds": True,
    "column_choice": "importance",
    "weight_layers": 0,
    "disjoint_forests": True,
    "n_trees": 768,
    "n_forests": 16,
    "depth": 6,
    "hidden_size": 32,
    "epochs": 64,
    "warmup_epochs": 1,
    "learning_rate": 0.03,
    "beta2": 0.99,
    "weight_decay": 0.03,
    "patience": None,
}
LCN = _GRADIENTS | {"dropconnect": "auto", "epochs": 100, "patience": None, "restore_best": True}
ELCN = _GRADIENTS | {
    "variant": "alcn",
    "dropconnect": 0.0,
    "n_members": 16,
    "shrinkage": 0.3,
    "epochs": 20,
    "learning_rate": 0.03,
    "patience": 5,
}
SBN = _GRADIENTS | {
    "epochs": 60,
    "warmup_epochs": 2,
    "learning_rate": 0.03,
    "weight_decay": 0.05,
    "patience": None,
    "restore_best": False,
}
DNDF = _GRADIENTS | {
    "backbone": "mlp",
    "trees_per_step": "all",
    "leaf_iterations": 3,
    "learning_rate": 0.003,
    "epochs": 60,
}
NETWORK = _GRADIENTS | {"scaling": "quantile", "learning_rate": 0.003}
TREEG: dict[str, Any] = {
    "n_rounds": 100,
    "patience": 20,
    "min_leaf_size": 5,
    "edge_inputs": ("weights", "labels"),
}
