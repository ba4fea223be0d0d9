import numpy as np
import pytest
from sklearn import metrics

from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Classification, Multilabel, Regression


def score(task, outputs, rows, spread=1.0, centre=0.0, metrics=()):
    problem = Problem(task, None, rows, None, spread, centre, metrics)
    return problem.score(outputs, rows, strict=True)


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    weights, classes = generator.uniform(size=200), generator.integers(0, 2, 200)
    chance = generator.integers(1, 12, 200) / 13  # with many ties
    both = np.stack([1 - chance, chance], axis=1)
    assert score(Classification(2), both, Rows(None, classes, weights)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(classes, chance > 0.5, sample_weight=weights),
            "loss": metrics.log_loss(classes, both, sample_weight=weights),
            "auc": metrics.roc_auc_score(classes, chance, sample_weight=weights),
        }
    )
    targets, predicted = generator.normal(size=(2, 200, 1))
    error = metrics.mean_squared_error(targets, predicted, sample_weight=weights)
    r2 = metrics.r2_score(targets, predicted, sample_weight=weights)
    scores = score(Regression(1), predicted, Rows(None, targets, weights), spread=3)
    assert scores == pytest.approx({"r2": r2, "rmse": 3 * error**0.5, "loss": error})


def test_multilabel_auc_skips_gaps_and_labels_with_one_class():
    targets = np.array([[0, 1, 1], [1, np.nan, 1], [1, 0, 1]])
    outputs = np.array([[0.2, 0.1, 0.5], [0.8, 0.0, 0.5], [0.9, 0.6, 0.5]])
    assert score(Multilabel(3), outputs, Rows(None, targets))["auc"] == 0.5


def test_a_class_unseen_in_training_counts_as_wrong():
    rows = Rows(None, np.array([0, 2]))
    assert score(Classification(2), np.eye(2), rows)["accuracy"] == 0.5


GENERATOR = np.random.default_rng(0)
F2 = metrics.make_scorer(metrics.fbeta_score, beta=2, average="macro")


def test_scikit_learns_scorers_by_name_see_classes_and_weights():
    outputs, classes = GENERATOR.dirichlet(np.ones(3), 60), GENERATOR.integers(3, size=60)
    weighted = {"sample_weight": (weights := GENERATOR.random(60))}
    expected = {
        "f1_macro": metrics.f1_score(classes, outputs.argmax(1), average="macro", **weighted),
        "roc_auc_ovr": metrics.roc_auc_score(classes, outputs, multi_class="ovr", **weighted),
        f"{__name__}.F2": metrics.fbeta_score(
            classes, outputs.argmax(1), beta=2, average="macro", **weighted
        ),
    }
    scores = score(
        Classification(3), outputs, Rows(None, classes, weights), metrics=tuple(expected)
    )
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_a_regression_scorer_sees_the_users_units():
    targets, outputs = GENERATOR.normal(size=(2, 40, 1)).astype(np.float32)
    name = "neg_mean_absolute_percentage_error"
    scores = score(Regression(1), outputs, Rows(None, targets), 3, 100, (name,))
    expected = metrics.mean_absolute_percentage_error(3 * targets + 100, 3 * outputs + 100)
    assert scores[name] == pytest.approx(-expected, rel=1e-5)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_a_scorer_over_several_labels_means_what_scikit_learn_means(average):
    outputs, labels = GENERATOR.random((50, 3)), GENERATOR.integers(2, size=(50, 3)) * 1.0
    expected = metrics.f1_score(labels, outputs > 0.5, average=average)
    masked = Rows(None, np.vstack([labels, np.full((1, 3), np.nan)]))
    scores = score(
        Multilabel(3), np.vstack([outputs, outputs[:1]]), masked, metrics=(f"f1_{average}",)
    )
    assert scores[f"f1_{average}"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("f1_makro", "Did you mean 'f1_macro'"),
        ("f1", "does not suit these rows.*multiclass"),
        ("sklearn.metrics.f1_score", "make_scorer"),
    ],
)
def test_a_wrong_scorer_is_named(name, message):
    with pytest.raises(InputError, match=message):
        score(Classification(3), np.eye(3), Rows(None, np.arange(3)), metrics=(name,))
