"""Keeping compiled programs on disk between commands."""

import contextlib
from pathlib import Path

import filelock

from tabtree._utils.files import cache_folder

_MOST_BYTES = 2**30


def cache_compilations() -> None:
    """Unless the user has set up JAX's cache already.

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
    jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _remove_cut_entries(folder: Path) -> None:
    """JAX never replaces one that a kill or a full disk cut short. Each is checked once."""
    from jax._src.compilation_cache import decompress_executable

    stamp = folder / ".checked"
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder / ".lockfile", timeout=5):
        since = stamp.stat().st_mtime if stamp.exists() else 0
        for entry in (path for path in folder.glob("*-cache") if path.stat().st_mtime >= since):
            used_at = entry.with_name(entry.name.removesuffix("cache") + "atime")
            try:
                is_whole = decompress_executable(entry.read_bytes()) and used_at.stat().st_size
            except Exception:  # from zlib or zstd, whichever JAX uses
                is_whole = False
            if not is_whole:
                entry.unlink()
                used_at.unlink(missing_ok=True)
        stamp.touch()
