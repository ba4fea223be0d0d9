"""Makes the top-level `experiments/` of this checkout importable as `tabtree.experiments`.

In a wheel that folder is installed as a real package, which takes precedence over this module.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent / "experiments")]
