"""scikit-learn's own checks. Each compiles for its own shapes, so most wait for `--slow`."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import tabtree

QUICK = {"epochs": 10, "learning_rate": 0.05}
DOFEN = {"hidden_size": 32, "n_forests": 16, "epochs": 40}
GROVE = {"n_trees": 32, "depth": 2, "hidden_size": 16, "n_forests": 2}
LCN = {**QUICK, "depth": 4, "epochs": 30}
ELCN = {**QUICK, "depth": 2, "n_members": 2}
BLEND = {"members": "linear,extra_trees", "n_bags": 2}
REPEATS = "A weight of 2 and a repeated row fall into different minibatches."


def checks(*estimators):
    return parametrize_with_checks(
        estimators,
        expected_failed_checks=lambda estimator: {
            "check_sample_weight_equivalence_on_dense_data": REPEATS,
            "check_sample_weight_equivalence_on_sparse_data": REPEATS,
        },
    )


pytestmark = pytest.mark.filterwarnings("ignore")  # the checks catch the warnings that they expect


@checks(tabtree.LCNClassifier(**LCN))
def test_the_shared_base(estimator, check):
    check(estimator)


@pytest.mark.slow
@checks(
    tabtree.LCNRegressor(**LCN),
    tabtree.BlendClassifier(**BLEND),
    tabtree.BlendRegressor(**BLEND),
    tabtree.GroveClassifier(**GROVE, epochs=20, learning_rate=0.05),
    tabtree.GroveRegressor(**GROVE),
    tabtree.DOFENClassifier(**DOFEN),
    tabtree.DOFENRegressor(**DOFEN),
    tabtree.ELCNClassifier(**ELCN),
    tabtree.ELCNRegressor(**ELCN),
    tabtree.SBNClassifier(**QUICK, n_trees=2),
    tabtree.DNDFClassifier(**QUICK, backbone="none", n_trees=2, depth=2),
)
def test_every_other_estimator(estimator, check):
    check(estimator)
