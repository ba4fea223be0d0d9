"""The authors' DOFEN beside ours, through the benchmark."""

import json
import os
import subprocess
import sys
from typing import Any

import jax

_CASES = ("step_10_columns", "predict_10_columns")


def beside_the_authors(folder: str, python: str) -> dict[str, Any]:
    """Returns the warm speed-ups. It fails if PyTorch and JAX have different devices."""
    probe = "import torch; print('gpu' if torch.cuda.is_available() else 'cpu')"
    if (theirs := _output([python, "-c", probe]).strip()) != jax.default_backend():
        return {"passed": False, "error": f"PyTorch has a {theirs}, so the two cannot be compared"}
    command = [sys.executable, "-m", "benchmarks", "dofen", *(f"--case={case}" for case in _CASES)]
    *table, last = _output(
        [*command, "--reference", folder, "--reference-python", python]
    ).splitlines()
    return {"passed": True, **json.loads(last)["warm"], "table": table}


def _output(command: list[str]) -> str:
    # This process holds most of the card already.
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return done.stdout
