"""The benchmark of the estimators' defaults."""
