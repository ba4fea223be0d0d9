"""Process-wide settings, which the command line may choose and the library may not."""

import argparse
import ctypes
import io
import os
import platform
import sys
import warnings

from tabtree.cli.compilation_cache import cache_compilations

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
DETERMINISTIC_FLAGS = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"


def prepare_worker() -> None:
    """Sets up a process that a command starts to train in."""
    keep_freed_memory()
    show_warnings_plainly()
    cache_compilations()


def add_deterministic_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--deterministic` to a command."""
    parser.add_argument(
        "--deterministic", action="store_true", help="on a GPU: slower, but repeatable to the bit"
    )


def make_deterministic() -> None:
    """Sets XLA's flags, before JAX first uses a device. Workers and Slurm's tasks inherit them."""
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {DETERMINISTIC_FLAGS}".strip()


def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks to the system, unless the user has tuned it.

    XLA allocates and frees its buffers at every call. Faulting those pages in again can take
    longer than the arithmetic.
    """
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    mallopt(_M_ARENA_MAX, 1)


def escape_unprintable_text() -> None:
    """Keeps a column's name from stopping a command whose terminal lacks its letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def show_warnings_plainly() -> None:
    """Prints each Python warning as one line, without its file and line number."""

    def show(message: Warning | str, *details: object, **more: object) -> None:
        print(f"warning: {message}", file=sys.stderr)

    warnings.showwarning = show
