import numpy as np
import pytest
import scipy.sparse

from tabtree.core import sklearn_adapter
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples


@pytest.mark.parametrize("name", ["naive_bayes.GaussianNB", "linear_model.LogisticRegression"])
def test_sparse_rows_suit_an_estimator_whether_or_not_it_takes_them(name):
    bits = np.random.default_rng(0).random((80, 4)) < 0.5
    examples = Examples(scipy.sparse.csr_array(bits), bits[:, 0])
    model = fit_model(f"sklearn.{name}", sklearn_adapter.Config(), "classification", examples)
    np.testing.assert_array_equal(model.predict(examples.inputs), examples.targets)
