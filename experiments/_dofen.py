"""How DOFEN trains at each budget. The network is the paper's at all of them."""

from typing import Any

SHORT: dict[str, Any] = {
    "model.n_train_forests": 8,
    "model.learning_rate": 0.01,
    "model.schedule": "cosine",
    "data.max_validation_rows": 0,  # nothing is chosen on them
}


def training_for(epochs: int | None) -> dict[str, Any]:
    """With None, the paper's."""
    return {"model_name": "dofen"} | ({} if epochs is None else SHORT | {"model.epochs": epochs})


def shortening(epochs: int) -> str:
    return (
        f"DOFEN trains for {epochs} epochs, not 500, on 8 forests a step, not 100, with a rate "
        "that falls from 0.01, not a constant 0.001."
    )
