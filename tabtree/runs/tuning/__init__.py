"""The work of `tabtree tune`."""
