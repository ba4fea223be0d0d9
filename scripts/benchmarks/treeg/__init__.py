"""The speed benchmark of TREE-G."""
