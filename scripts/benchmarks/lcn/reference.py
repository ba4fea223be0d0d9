"""The authors' PyTorch model and training function: guanghelee/iclr20-lcn."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import torch
from data_utils import Feat
from network import Net
from train_utils import train

# Their code names CUDA's tensor types outright.
torch.cuda.FloatTensor, torch.cuda.LongTensor = torch.FloatTensor, torch.LongTensor
torch.Tensor.cuda = lambda tensor: tensor


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
    loader = torch.utils.data.DataLoader(Feat(data["features"], data["classes"]), 64, shuffle=True)
    options = SimpleNamespace(task="classification", p=0.75)

    def fit() -> None:
        network = Net(2048, 2, 1, 12, 0, dense=True, drop_type="node_dropconnect")
        optimiser = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9, nesterov=True)
        schedule = torch.optim.lr_scheduler.StepLR(optimiser, 10)
        for epoch in range(1, 31):
            train(options, network, "cpu", loader, optimiser, epoch, "interpolation", epoch / 30)
            schedule.step()

    return fit
