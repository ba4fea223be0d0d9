"""The authors' PyTorch code for the paper's first version: daliarodriguez/BranchNet."""

import importlib
import sys
from collections.abc import Callable
from unittest import mock

import numpy as np
import torch

from benchmarks.sbn.teacher import teacher

# Their module imports these for prediction and plots, neither of which is timed.
for unused in ("beexai.utils.convert", "matplotlib", "matplotlib.pyplot"):
    sys.modules[unused] = mock.Mock()
framework = importlib.import_module("BranchNetFramwork")


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
    network = framework.BranchNetModel(device="cpu")
    network.build_model_from_ensemble(teacher(data))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    features, classes = (
        torch.tensor(data["features"]),
        torch.tensor(data["classes"]).float()[:, None],
    )
    loss = torch.nn.CrossEntropyLoss(reduction="none")
    return lambda: network.train_step(features, classes, loss, optimiser)
