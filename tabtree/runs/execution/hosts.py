"""One run on several hosts. All train together; only the first touches the run folder.

So the hosts need no shared disk, only the same code and data.
"""

import ipaddress
import os
import pickle
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all

from tabtree.errors import InputError


def connect(coordinator: str | None, n_processes: int | None, process: int | None) -> None:
    """With no arguments, JAX reads them from the cluster: a TPU pod, Slurm, Open MPI and others."""
    given: dict[str, Any] = {}
    if (coordinator, n_processes, process) != (None, None, None):
        if coordinator is None or n_processes is None or process is None:
            raise InputError("Give all of --coordinator, --processes and --process, or none.")
        if process not in range(n_processes):
            raise InputError(f"--process must be from 0 to {n_processes - 1}, not {process}.")
        if not coordinator.rpartition(":")[2].isdigit():
            raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}.")
        given = {"cluster_detection_method": "deactivate"}
        if _names_one_interface(coordinator) and not os.getenv("JAX_COORDINATOR_BIND_ADDRESS"):
            given["coordinator_bind_address"] = coordinator  # or else it listens on all
    try:
        jax.distributed.initialize(coordinator, n_processes, process, **given)
    except ValueError as error:
        raise InputError(
            f"Found no cluster to join ({error}). Give --coordinator, --processes and --process."
        ) from error


def _names_one_interface(address: str) -> bool:
    """A host's name does not: on that host it often means 127.0.1.1, which no other can reach."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def is_first_host() -> bool:
    return jax.process_index() == 0


def from_first_host(work: Callable[[], Any]) -> Any:
    """All hosts call this together. The first does the work, and all get its result or error."""
    if jax.process_count() == 1:
        return work()
    result = failure = None
    if is_first_host():
        try:
            result = work()
        except (InputError, OSError) as error:
            failure = error
    message = np.frombuffer(pickle.dumps((result, failure)), np.uint8)
    length = int(broadcast_one_to_all(np.int32(len(message))))
    received = broadcast_one_to_all(np.resize(message, length))
    result, failure = pickle.loads(np.asarray(received, np.uint8).tobytes())
    if failure is not None:
        raise failure
    return result
