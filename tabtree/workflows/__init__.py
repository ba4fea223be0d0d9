"""The work of `fit`, `predict`, `explain` and `compare`."""
