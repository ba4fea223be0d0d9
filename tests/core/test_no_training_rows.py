"""A model file gets shared, so none may hold a training row."""

import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

import tabtree
from tabtree.core.contract import baseline_names, model_names
from tabtree.data.graphs.sets import Vertices
from tabtree.training.shapes import bucket
from tests.helpers import FIXTURES, tiny_data, trained_tiny


def holds_a_row(array, rows):
    """Whether the values of some row stand side by side, along any axis or as raw bytes."""
    rows = np.asarray(rows, np.float64)
    if array.dtype == np.uint8:  # a library's own format
        content = array.tobytes()
        return any(row.astype(kind).tobytes() in content for row in rows for kind in "fd")
    for axis in np.flatnonzero(np.array(array.shape) >= rows.shape[1]):
        windows = sliding_window_view(array, rows.shape[1], axis).reshape(-1, rows.shape[1])
        if any(np.isclose(windows, row, atol=1e-5).all(axis=1).any() for row in rows):
            return True
    return False


def arrays_with_rows(path, inputs):
    """The names of the file's arrays that hold one of these rows, raw or encoded.

    Vertices of a graph look alike, so there it is those with an entry for each graph or vertex.
    """
    arrays, model = safetensors.numpy.load_file(path), tabtree.load(path)
    if model.config.takes_graphs:
        graphs = inputs.graph if isinstance(inputs, Vertices) else inputs
        counts = {len(inputs), len(graphs.features)}
        counts |= {bucket(count) for count in counts}
        return [name for name, array in arrays.items() if counts & set(array.shape)]
    forms = inputs, model.encoder.encode(inputs)["numeric"]
    return [name for name in arrays if any(holds_a_row(arrays[name], rows) for rows in forms)]


@pytest.mark.parametrize("name", model_names() + baseline_names())
def test_no_model_file_holds_a_training_row(name, tmp_path):
    trained_tiny(name).save(tmp_path / "model.safetensors")
    assert arrays_with_rows(tmp_path / "model.safetensors", tiny_data(name).train.inputs) == []


@pytest.mark.parametrize(
    ("name", "array"),
    [("saint", "variables/structure/sample"), ("bgnn", "variables/params/shifts")],
)
def test_the_check_finds_the_rows_in_files_of_format_2(name, array):
    path = FIXTURES / "format_2" / f"{name}.safetensors"
    assert arrays_with_rows(path, tiny_data(name).train.inputs) == [array]
