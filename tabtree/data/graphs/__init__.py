"""Graphs, and sets of them."""
