import numpy as np
import pytest

from tabtree.models.grove.column_probs import _added_errors, _boost, _predict, column_probs


class Reverser:
    """A generator whose every shuffle is known."""

    def permutation(self, values):
        return values[::-1]


def test_running_only_a_columns_trees_gives_the_full_models_added_error():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(120, 30)).astype(np.float32)
    targets = np.column_stack([values[:, 0] * values[:, 1], values[:, 2]])
    weights = generator.uniform(0.5, 2, 120)
    trees = _boost(values[:80], targets[:80], weights[:80], generator)
    values, targets, weights = values[80:], targets[80:], weights[80:]

    def error(rows):
        return (weights[:, None] * (targets - _predict(trees, rows)) ** 2).sum()

    reversed_in = [np.where(mask, values[::-1], values) for mask in np.eye(30, dtype=bool)]
    expected = [error(rows) - error(values) for rows in reversed_in]
    errors = _added_errors(trees, values, targets, weights, Reverser())
    np.testing.assert_allclose(errors, expected, atol=1e-8)


def test_noise_with_many_values_loses_to_a_weak_flag_but_is_still_tested():
    generator = np.random.default_rng(1)
    values = np.column_stack([generator.choice([-1, 1], 1500), generator.normal(size=(1500, 3))])
    targets = 0.4 * values[:, :1] + generator.normal(size=(1500, 1))
    probs = column_probs(values, targets, np.ones(1500), generator)
    assert probs.sum() == pytest.approx(1)
    assert probs[0] > 0.5
    assert probs.min() > 0


@pytest.mark.parametrize("n_rows", [1, 2, 3, 50])
def test_with_nothing_to_learn_all_columns_are_alike(n_rows):
    generator = np.random.default_rng(2)
    values = generator.normal(size=(n_rows, 4))
    probs = column_probs(values, np.zeros((n_rows, 1)), np.ones(n_rows), generator)
    np.testing.assert_allclose(probs, 0.25)
