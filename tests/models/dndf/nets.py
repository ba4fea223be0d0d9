import flax.linen as nn


class Normalised(nn.Module):
    width: int

    @nn.compact
    def __call__(self, inputs, train, mask):
        mask = None if mask is None else mask[:, None]
        return nn.BatchNorm(not train, momentum=0.5)(nn.Dense(self.width)(inputs), mask=mask)
