"""Times one side of one case, in a process of its own so that its peak memory is its own."""

import contextlib
import importlib
import json
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np

WARM_SECONDS = 4.0
MIN_REPEATS = 2


def peak_megabytes() -> float:
    """Returns the most memory that this process, or one that it started, has held."""
    of_children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's size
        return max(int(status.read_text().split("VmHWM:")[1].split()[0]), of_children) / 1024
    return max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, of_children) / 2**20


def measure(module_name: str, case: str, data_path: str) -> dict[str, float]:
    """Returns the seconds of the first call and of a later one, and the peak memory."""
    with np.load(data_path) as archive:
        data = dict(archive)
    module = importlib.import_module(module_name)

    started = time.perf_counter()
    work = module.prepare(case, data)
    work()
    cold = time.perf_counter() - started

    times: list[float] = []
    # Work that takes minutes has no warm-up worth repeating it for.
    while cold < 60 and (len(times) < MIN_REPEATS or sum(times) < WARM_SECONDS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return {"cold": cold, "warm": statistics.median(times or [cold]), "memory": peak_megabytes()}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        result = measure(*sys.argv[1:])
    print(json.dumps(result))
