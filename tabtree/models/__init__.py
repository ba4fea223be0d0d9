"""One folder per model, each offering the contract in `contract.py`."""
