"""Grove's part of an explanation. It is DOFEN's, with the words of `Predictor.describe`."""

from tabtree.models.dofen import explain_row, structure

__all__ = ["explain_row", "structure"]
