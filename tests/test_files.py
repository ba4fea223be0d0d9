import errno
import os
import zlib

import jax
import numpy as np
import pyarrow as pa
import pytest
import safetensors.numpy

from tabtree._utils.files import MODEL_FILE, replacing, require_replaceable, require_writable
from tabtree.cli.compilation_cache import cache_compilations
from tabtree.errors import InputError
from tests.helpers import FIXTURES


def write(path, text):
    with replacing(path) as temporary:
        temporary.write_text(text)


def test_a_link_and_a_pipe_are_written_through(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "new")
    assert ((tmp_path / "real").read_text(), (tmp_path / "link").is_symlink()) == ("new", True)
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(tmp_path / "pipe", "new")
        assert (reader.read(), (tmp_path / "pipe").is_fifo()) == ("new", True)


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match=r"too large: .*out\.csv'"), replacing(tmp_path / "out.csv"):
        raise OSError(errno.EFBIG, "File too large")


def test_a_folder_that_takes_no_files_is_found_at_once(tmp_path, monkeypatch):
    def refuse(path, *arguments, **options):  # no permission would stop root
        raise PermissionError(errno.EACCES, "Permission denied")

    require_writable(tmp_path / "new/model")
    assert not list(tmp_path.iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        with pytest.raises(InputError, match=r"Cannot write .*model: Permission denied"):
            require_writable(tmp_path / "new/model")


def test_only_the_commands_own_kind_of_output_is_replaced(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "model").write_bytes((FIXTURES / "format_1/lcn.safetensors").read_bytes())
    (tmp_path / "table").write_text("x,y\n1,2\n")
    (tmp_path / "link").symlink_to("table")
    safetensors.numpy.save_file({"weights": np.zeros(2)}, tmp_path / "foreign")
    for name in ("new", "empty", "model", os.devnull):
        require_replaceable(tmp_path / name, MODEL_FILE, [tmp_path / "table", None])
    for name in ("table", "link", "foreign"):
        with pytest.raises(InputError, match="is not a tabtree model file"):
            require_replaceable(tmp_path / name, MODEL_FILE)
    with pytest.raises(InputError, match="also an input"):
        require_replaceable(tmp_path / "model", MODEL_FILE, [tmp_path / "model"])


@pytest.mark.parametrize("compress", [zlib.compress, pa.Codec("zstd").compress])
def test_cut_entries_leave_the_compilation_cache(compress, tmp_path, monkeypatch):
    monkeypatch.setenv("TABTREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jax.config, "update", lambda *setting: None)
    cache_compilations()
    folder, whole = tmp_path / "compiled", bytes(compress(bytes(range(256))))
    for name, content in {"whole": whole, "cut": whole[:-9], "empty": b""}.items():
        (folder / f"{name}-cache").write_bytes(content)
        (folder / f"{name}-atime").write_bytes(bytes(8))
    cache_compilations()
    assert sorted(path.name for path in folder.glob("*-*")) == ["whole-atime", "whole-cache"]
