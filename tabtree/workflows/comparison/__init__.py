"""The work of `tabtree compare`: every suitable model, on the same folds of a user's data."""
