"""Keeping compiled programs on disk between commands."""

import contextlib
import zlib
from pathlib import Path

import filelock

from tabtree._utils.files import cache_folder

_MAX_BYTES = 2**30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def cache_compilations() -> None:
    """Turns on JAX's cache of compiled programs, unless the user has set it up already.

    Not on several hosts: only the first would write it, and the others would fall out of step.
    """
    import jax

    folder, chosen = cache_folder() / "compiled", jax.config.values["jax_compilation_cache_dir"]
    if (chosen and chosen != str(folder)) or jax.distributed.is_initialized():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_cut_entries(folder)
    except OSError:
        return  # a read-only home costs only the compile time
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _remove_cut_entries(folder: Path) -> None:
    """Deletes the entries that a kill or a full disk cut short, which JAX would never replace."""
    stamp = folder / ".checked"
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder / ".lockfile", timeout=5):
        since = stamp.stat().st_mtime if stamp.exists() else 0
        for entry in (path for path in folder.glob("*-cache") if path.stat().st_mtime >= since):
            used_at = entry.with_name(entry.name.removesuffix("cache") + "atime")
            if not (used_at.exists() and used_at.stat().st_size and _decompresses(entry)):
                entry.unlink()
                used_at.unlink(missing_ok=True)
        stamp.touch()  # so each entry is checked once


def _decompresses(entry: Path) -> bool:
    """JAX compresses with zstd where that is installed, and otherwise with zlib."""
    import pyarrow as pa

    content = entry.read_bytes()
    try:
        if content.startswith(_ZSTD_MAGIC):
            return bool(pa.input_stream(pa.py_buffer(content), compression="zstd").read())
        return bool(zlib.decompress(content))
    except (OSError, zlib.error):
        return False
