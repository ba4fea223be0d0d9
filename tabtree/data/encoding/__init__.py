"""From a user's values to a model's arrays, and from its outputs back."""
