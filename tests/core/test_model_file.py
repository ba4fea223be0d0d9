import json
import os
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import tabtree
from tabtree.cli import process
from tabtree.errors import InputError
from tests.fixtures import fitted
from tests.helpers import FIXTURES

GOOD = FIXTURES / "format_1/dofen.safetensors"


def rewritten(path, **changes):
    with safetensors.safe_open(GOOD, "numpy") as file:
        description = json.loads(file.metadata()["tabtree"]) | changes
    arrays = safetensors.numpy.load_file(GOOD)
    safetensors.numpy.save_file(arrays, path, {"tabtree": json.dumps(description)})
    return path


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (GOOD.read_bytes()[:100], "truncated"),
        (GOOD.read_bytes()[:-1], "truncated"),
        (b"a,b\n1,2\n3,4\n", "not a tabtree model file"),
        (safetensors.numpy.save({"w": np.ones(2)}), "safetensors file, but not a tabtree"),
    ],
    ids=["empty", "cut header", "cut arrays", "text", "foreign"],
)
def test_a_bad_file_is_told_apart(tmp_path, content, message):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match=message):
        tabtree.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format_version": 99}, "newer format version 99"), ({"targets": {}}, "damaged")],
)
def test_a_newer_or_incomplete_description(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        tabtree.load(rewritten(tmp_path / "m", **changes))


def test_loading_imports_nothing_that_the_file_names(tmp_path, monkeypatch):
    (tmp_path / "planted").mkdir()
    (tmp_path / "planted/model.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"import planted\.model"):
        tabtree.load(rewritten(tmp_path / "m", model="planted.model"))
    assert "planted" not in sys.modules


def test_transposed_arrays_survive_and_the_umask_is_kept(tmp_path):
    array = np.arange(6.0).reshape(2, 3).T
    tabtree.load(GOOD).with_variables({"w": array, "s": np.float32(2)}).save(tmp_path / "m")
    variables = tabtree.load(tmp_path / "m").variables
    np.testing.assert_array_equal(variables["w"], array)
    assert variables["s"].shape == ()
    (tmp_path / "plain").touch()
    assert (tmp_path / "m").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/fitted/*.safetensors")), ids=lambda p: p.stem
)
def test_stored_files_of_fit_predict_what_they_did(path, tmp_path, monkeypatch):
    for setting in ("keep_freed_memory", "cache_compilations", "show_warnings_plainly"):
        monkeypatch.setattr(process, setting, lambda: None)
    expected = np.loadtxt(path.with_suffix(".txt"), ndmin=2)
    np.testing.assert_allclose(fitted.predict(path, tmp_path), expected, rtol=1e-4, atol=1e-3)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tabtree.load(GOOD).save(tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("damage", ["array", "description"])
def test_damage_anywhere_fails_the_checksum(tmp_path, damage):
    tabtree.load(GOOD).save(path := tmp_path / "m")
    content = bytearray(path.read_bytes())
    content[len(content) - 99 if damage == "array" else content.index(b"written_by")] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        tabtree.load(path)
