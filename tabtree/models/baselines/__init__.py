"""The models that the papers compare with: one module each, under the model contract."""
