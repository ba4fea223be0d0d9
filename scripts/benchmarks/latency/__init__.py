"""The benchmark of what a user waits for: one row, many rows, and a first fit."""
