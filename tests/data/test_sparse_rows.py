import numpy as np
import pytest
import scipy.sparse

from tabtree.data.encoding.design_matrix import DesignMatrix
from tabtree.data.encoding.sparse_rows import SparseEncoder
from tabtree.errors import InputError
from tabtree.layers.features import numeric_features

TRAIN = scipy.sparse.csr_array(np.diag(np.arange(20.0)) * -1)


def test_fuller_rows_than_in_training_lose_nothing():
    encoder = SparseEncoder.fit(TRAIN, "standard")
    later = np.random.default_rng(0).normal(size=(3, 20)) * [[1], [0], [1]]
    features = numeric_features(encoder.encode(later), encoder.layout)
    np.testing.assert_allclose(features, later / np.maximum(np.arange(20), 1), rtol=1e-6)
    np.testing.assert_allclose(DesignMatrix.of(encoder).in_units(later).toarray(), later, rtol=1e-6)


def test_repeated_cells_add_up_and_missing_values_are_zero():
    matrix = scipy.sparse.coo_array(([1, 2, np.nan], ([0, 0, 0], [1, 1, 0])), shape=(1, 2))
    encoder = SparseEncoder.fit(matrix, "raw")
    assert numeric_features(encoder.encode(matrix), encoder.layout).tolist() == [[0, 3]]


@pytest.mark.parametrize(
    ("later", "message"), [(np.ones((1, 3)), "3 columns"), (np.diag([1, np.inf] * 10), "'x1'")]
)
def test_bad_matrices_are_named(later, message):
    with pytest.raises(InputError, match=message):
        SparseEncoder.fit(TRAIN, "raw").encode(later)
