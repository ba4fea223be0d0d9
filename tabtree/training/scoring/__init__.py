"""Scores of a model's outputs: tabtree's metrics, and scikit-learn's scorers."""
