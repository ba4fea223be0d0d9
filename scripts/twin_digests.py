"""Sets the digest in each model's fast.py to that of today's network.

Run it once the twin follows an edit and tests/models/test_twins.py finds the two equal:

    python scripts/twin_digests.py [MODEL ...]
"""

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path

from tabtree.core.contract import model_names


def reset_digest(model: str) -> None:
    """Rewrites the digest of one model's twins, if it has any, and prints it."""
    name = f"tabtree.models.{model}.fast"
    if importlib.util.find_spec(name) is None:
        return
    module = importlib.import_module(name)
    path, old, new = Path(inspect.getfile(module)), module.TWINS.digest, module.TWINS.digest_now
    if new != old:
        source = path.read_text("utf-8")
        path.write_text(source.replace(f'digest="{old}"', f'digest="{new}"'), "utf-8")
    print(f"{model}: {new}" if new == old else f"{model}: {old} → {new}")


if __name__ == "__main__":
    for model in sys.argv[1:] or model_names():
        reset_digest(model)
