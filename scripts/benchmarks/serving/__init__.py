"""The benchmark of a fitted model in use: a row under onnxruntime, and attributions."""
