import gc
import os
import sys
import tempfile
import zlib
from pathlib import Path

import jax
import numpy as np
import pytest

DATA_FOLDER = os.environ.get("TABTREE_DATA_DIR", "")
os.environ["TABTREE_OFFLINE"] = "1"
# The tests' programs are tiny, so compiling them is what takes the time.
QUICK_COMPILATION = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
if jax.__version_info__ < (0, 11):  # later versions lack this flag, and abort on it
    QUICK_COMPILATION.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join([os.environ.get("XLA_FLAGS", ""), *QUICK_COMPILATION]).strip()
jax.config.update("jax_default_matmul_precision", "highest")
# Tracing makes many small objects, and lowering would give each operation its Python traceback.
gc.set_threshold(100_000)
jax.config.update("jax_traceback_in_locations_limit", 0)


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TABTREE_CACHE_DIR", folder)
        patch.setenv("TFDS_DATA_DIR", folder)
        patch.delenv("TABTREE_DATA_DIR", raising=False)  # until a test asks for `real_data`
        yield


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def reseed(function):
    """Gives a test or a fixture the same random numbers, whatever its worker ran before it."""
    seed = zlib.crc32(function.__name__.encode())
    np.random.seed(seed)  # what an estimator with `random_state=None` draws from
    for value in vars(sys.modules[function.__module__]).values():
        if isinstance(value, np.random.Generator):
            value.bit_generator.state = np.random.PCG64(seed).state


def pytest_fixture_setup(fixturedef):
    reseed(fixturedef.func)


def pytest_pyfunc_call(pyfuncitem):
    reseed(pyfuncitem.function)


@pytest.fixture
def real_data(monkeypatch):
    """The papers' data sets, for tests that are skipped without them."""
    if not DATA_FOLDER or not Path(DATA_FOLDER).is_dir():
        pytest.skip("TABTREE_DATA_DIR does not name a folder with the papers' data sets")
    monkeypatch.setenv("TABTREE_DATA_DIR", DATA_FOLDER)
    return Path(DATA_FOLDER)
