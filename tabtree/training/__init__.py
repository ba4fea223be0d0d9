"""The one training loop, with its losses, metrics, optimisers and checkpoints."""
