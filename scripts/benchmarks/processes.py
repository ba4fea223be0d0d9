"""Measures in a fresh process, so that its compilations and its peak memory are its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

# Page faults can dominate any side, so all keep their freed memory.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_ARENA_MAX": "1",
}
Figures = dict[str, float]


def in_fresh_process(
    module: str, *arguments: str, python: str = sys.executable, imports: Sequence[Path] = ()
) -> Figures:
    """Runs the module, whose last line is JSON. `imports` are further folders to import from."""
    folders = [Path(__file__).parents[1], *imports, os.getenv("PYTHONPATH")]
    environment = {
        **os.environ,
        **ALLOCATOR,
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders))),
        "PYTHONDONTWRITEBYTECODE": "1",  # leaves the authors' checkout as it is
        "JAX_ENABLE_COMPILATION_CACHE": "false",
    }
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, "-m", module, *arguments]
        done = subprocess.run(command, env=environment, cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"error: {' '.join(arguments[:2])} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds: float) -> str:
    """Formats a time in milliseconds or seconds."""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
