"""The scikit-learn face: one base, and a thin subclass for each model and task."""
