import jax
import numpy as np
import pytest

from tabtree.layers.noise import drop_mask


@pytest.mark.parametrize("rate", [0.1, 0.75])
def test_masks_are_unbiased_and_uncorrelated(rate):
    keys = jax.random.split(jax.random.key(0), 40)
    masks = np.asarray(jax.vmap(lambda key: drop_mask(key, (100, 64), rate))(keys))
    assert (masks == 0).mean() == pytest.approx(rate, abs=0.004)
    assert masks.mean() == pytest.approx(1, abs=0.015)
    for axis in range(3):  # between keys, rows and columns
        assert abs(np.corrcoef(masks.ravel(), np.roll(masks, 1, axis).ravel())[0, 1]) < 0.008
