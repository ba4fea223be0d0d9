"""The work of `tabtree export`: a model and its preprocessing as one ONNX graph."""
