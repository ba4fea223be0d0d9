import json

import numpy as np
import pandas as pd
import pytest

from tabtree.data.encoding.targets import TargetEncoder
from tabtree.errors import InputError


@pytest.mark.parametrize(
    "labels",
    [
        ["hid", "hId", "hid"],
        np.array(["a", "bb", "a"]),
        [True, False, True],
        [-1, 1, 1],
        [0, 10, 700],
        [0.5, 2.0, 0.5],
        pd.Series(["x", "y", "x"], dtype="category"),
        pd.array([3, 4, 3], "Int64"),
    ],
)
def test_labels_come_back_as_given(labels):
    fitted = TargetEncoder.fit("classification", labels)
    encoder = TargetEncoder.from_state(json.loads(json.dumps(fitted.state())))
    decoded = encoder.decode(np.eye(encoder.n_outputs)[encoder.encode(labels)]).tolist()
    original = np.asarray(labels).tolist()
    assert decoded == original
    assert type(decoded[0]) is type(original[0])


@pytest.mark.parametrize("targets", [[7.0] * 3, [1e200, -3e200, 2e199], 1e9 + np.arange(3)])
def test_constant_and_huge_targets_survive(targets):
    encoder = TargetEncoder.fit("regression", targets)
    encoded = encoder.encode(targets)
    assert np.abs(encoded).max() < 2
    np.testing.assert_allclose(
        encoder.decode(encoded), targets, rtol=0, atol=1e-6 * np.ptp(targets)
    )


def test_an_unseen_class_gets_a_code_of_its_own():
    assert TargetEncoder.fit("classification", ["a", "b"]).encode(["b", "c"]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("task", "targets", "message"),
    [
        ("classification", ["a", None, "?", "b", np.nan], "missing in 3 of 5"),
        ("regression", [1.0, np.nan], "missing in 1 of 2"),
        ("regression", [1.0, np.inf], "infinite"),
        ("regression", ["low", "high"], "should hold numbers"),
        ("classification", [1, 1], "one class only"),
        ("classification", [1, "a"], "all text or all numbers"),
        ("classification", np.arange(3000) / 7, "use regression"),
        ("classification", np.eye(3), "one target per row"),
    ],
)
def test_bad_targets_are_named(task, targets, message):
    with pytest.raises(InputError, match=message):
        TargetEncoder.fit(task, targets)
