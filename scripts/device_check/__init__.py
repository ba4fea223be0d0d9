"""The work of `scripts/check-device`."""
