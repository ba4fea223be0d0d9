"""The benchmark of DOFEN."""
