import numpy as np
import pytest
from sklearn import metrics

from tabtree.data.encoding.layout import Task
from tabtree.training.metrics import score
from tabtree.training.problem import Rows


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    weights, classes = generator.uniform(size=200), generator.integers(0, 2, 200)
    chance = generator.integers(1, 12, 200) / 13  # with many ties
    both = np.stack([1 - chance, chance], axis=1)
    assert score(Task("classification", 2), both, Rows(None, classes, weights)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(classes, chance > 0.5, sample_weight=weights),
            "loss": metrics.log_loss(classes, both, sample_weight=weights),
            "auc": metrics.roc_auc_score(classes, chance, sample_weight=weights),
        }
    )
    targets, predicted = generator.normal(size=(2, 200, 1))
    error = metrics.mean_squared_error(targets, predicted, sample_weight=weights)
    r2 = metrics.r2_score(targets, predicted, sample_weight=weights)
    found = score(Task("regression", 1), predicted, Rows(None, targets, weights), spread=3)
    assert found == pytest.approx({"r2": r2, "rmse": 3 * error**0.5, "loss": error})


def test_multilabel_auc_skips_gaps_and_labels_with_one_class():
    targets = np.array([[0, 1, 1], [1, np.nan, 1], [1, 0, 1]])
    outputs = np.array([[0.2, 0.1, 0.5], [0.8, 0.0, 0.5], [0.9, 0.6, 0.5]])
    assert score(Task("multilabel", 3), outputs, Rows(None, targets))["auc"] == 0.5


def test_a_class_unseen_in_training_counts_as_wrong():
    rows = Rows(None, np.array([0, 2]))
    assert score(Task("classification", 2), np.eye(2), rows)["accuracy"] == 0.5
