"""The baseline networks for tables, at their authors' sizes and with their stopping rules."""

from typing import Any

# Gorishniy et al. (2021) train with no limit, and stop after 16 epochs without gain.
_UNTIL_NO_GAIN = {"model.epochs": 1000, "model.patience": 16}

TABLE_NETWORKS: dict[str, dict[str, Any]] = {
    "MLP": {"model_name": "mlp", **_UNTIL_NO_GAIN},
    "ResNet": {"model_name": "resnet", **_UNTIL_NO_GAIN},
    "TabM": {"model_name": "tabm", **_UNTIL_NO_GAIN},
    # Its authors go on for 5,000 steps after the best. On the smallest set that is 500 epochs.
    "NODE": {"model_name": "node", "model.epochs": 10_000, "model.patience": 500},
    "GRANDE": {"model_name": "grande", "model.epochs": 1000, "model.patience": 25},
    "FT-Transformer": {"model_name": "ft_transformer", **_UNTIL_NO_GAIN},
    "SAINT": {"model_name": "saint", "model.restore_best": True},  # the best of 100 epochs
    # The Tabular Benchmark's rule, which the Trompt paper follows.
    "Trompt": {"model_name": "trompt", "model.epochs": 300, "model.patience": 40},
}
