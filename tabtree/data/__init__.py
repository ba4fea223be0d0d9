"""Data sets, their splits, and the one path from a user's values to arrays."""
