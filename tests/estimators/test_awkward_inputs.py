import jax
import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.errors import InputError
from tabtree.models import dndf
from tabtree.runs.config_files import parse_value

ROWS = np.random.default_rng(0).normal(size=(60, 2))
CLASSES = np.digitize(ROWS[:, 0], [-0.5, 0.5])


def quick(**settings):
    return tabtree.LCNClassifier(random_state=0, epochs=2, depth=2, **settings)


def test_a_class_of_no_weight_is_still_a_class():
    model = quick().fit(ROWS, CLASSES, sample_weight=CLASSES != 1)
    assert (model.classes_.tolist(), model.predict_proba(ROWS).shape) == ([0, 1, 2], (60, 3))


def test_class_weights_of_labels_that_are_digits():
    expected = quick(class_weight={0: 1, 1: 4}).fit(ROWS, CLASSES).predict_proba(ROWS)
    for weights in ({"0": 1, "1": 4}, {0: 1, 1: 4}):
        actual = quick(class_weight=weights).fit(ROWS, CLASSES.astype(str)).predict_proba(ROWS)
        np.testing.assert_array_equal(actual, expected)
    with pytest.raises(InputError, match="names 'one'"):
        quick(class_weight={"one": 4}).fit(ROWS, CLASSES.astype(str))


def test_labels_of_numpys_own_text_type_are_saved(tmp_path):
    model = quick().fit(ROWS, np.array(["a", "b", "c"], np.dtypes.StringDType())[CLASSES])
    model.save(tmp_path / "m")
    assert tabtree.load(tmp_path / "m").predict(ROWS).tolist() == model.predict(ROWS).tolist()


@pytest.mark.parametrize("row", range(3))
def test_a_columns_kind_is_settled_before_validation_rows_are_held_out(row):
    rooms = ["4+" if n == row else str(n % 3) for n in range(60)]
    model = quick(validation_fraction=0.9).fit(pd.DataFrame({"rooms": rooms}), CLASSES)
    assert [column.kind for column in model.model_.encoder.columns] == ["category"]


def test_the_backbone_none_from_the_command_line():
    assert dndf.Config(backbone=parse_value("none")).backbone == "none"


@pytest.mark.parametrize(
    "estimator",
    [
        tabtree.DNDFClassifier(backbone="mlp", backbone_options={"widths": (50_000, 50_000)}),
        tabtree.SBNClassifier(n_trees=10**9),
        tabtree.SBNClassifier(n_trees=5000, batch_size=10**6),
    ],
)
def test_what_cannot_fit_is_refused_before_it_is_built(estimator):
    with pytest.raises(InputError, match="limit"):
        estimator.fit(ROWS, CLASSES)


def test_treeg_gives_the_same_under_x64():
    graph, settings = tabtree.Graph([(0, 1)], ROWS), {"n_rounds": 2, "max_walk_length": 1}

    def outputs():
        model = tabtree.TreeGVertexClassifier(random_state=0, **settings).fit(graph, CLASSES)
        return model.predict_proba(graph), model.embed(graph), model.explain(graph, 0).importance

    expected = outputs()
    with jax.enable_x64(True):
        for actual, plain in zip(outputs(), expected, strict=True):
            np.testing.assert_allclose(actual, plain)
