"""Explanations that hold for any model: importance, Shapley values and partial dependence."""
