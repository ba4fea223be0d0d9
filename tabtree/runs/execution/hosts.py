"""Runs one training on several hosts. All train together; only the first touches the run folder.

So the hosts need no shared disk, only the same code and data.
"""

import ipaddress
import os
import pickle
import socket
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
import psutil
from jax.experimental.multihost_utils import broadcast_one_to_all

from tabtree.errors import InputError, listing

Result = TypeVar("Result")


def connect(coordinator: str | None, n_processes: int | None, process: int | None) -> None:
    """Joins this process to the others of a run. Call it before JAX first uses a device.

    With no arguments, JAX reads them from the cluster: a TPU pod, Slurm, Open MPI and others.

    Args:
        coordinator: "HOST:PORT", where process 0 listens. HOST is an IP address or a host's name.
        n_processes: The number of processes on all hosts together.
        process: This one's number, from 0.
    """
    options: dict[str, Any] = {}
    if (coordinator, n_processes, process) != (None, None, None):
        if coordinator is None or n_processes is None or process is None:
            raise InputError("Give all of --coordinator, --processes and --process, or none.")
        if process not in range(n_processes):
            raise InputError(f"--process must be from 0 to {n_processes - 1}, not {process}.")
        host, _, port = coordinator.rpartition(":")
        if not (host and port.isdigit()):
            raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}.")
        options["cluster_detection_method"] = "deactivate"
        if not os.getenv("JAX_COORDINATOR_BIND_ADDRESS"):
            coordinator = f"{_coordinator_host(host, is_first=process == 0)}:{port}"
            options["coordinator_bind_address"] = coordinator  # or else it listens on all

    # That service would take SIGTERM and only make a note of it. Without it the process ends, as on
    # one host, and the run resumes from its last checkpoint.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(coordinator, n_processes, process, **options)
    except ValueError as error:
        raise InputError(
            f"Found no cluster to join ({error}). Give --coordinator, --processes and --process."
        ) from error


def _coordinator_host(host: str, is_first: bool) -> str:
    """Returns `host`, or if it is a name for this machine, the one address that others can reach.

    The name itself will not do. On its own machine it often stands for 127.0.1.1, and in a cloud
    for a public address that no interface has.
    """
    if host == "localhost" or _is_ip_address(host.strip("[]")):
        return host
    try:
        named = [str(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError) as error:
        if not is_first:
            return host  # the first host may not be up yet, and JAX waits for it
        raise InputError(f"The coordinator's host {host!r} has no address: {error}.") from error
    if not is_first and any(map(_is_reachable, named)):
        return host

    interfaces = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    local = [e.address for e in interfaces if e.family in (socket.AF_INET, socket.AF_INET6)]
    reachable = list(filter(_is_reachable, local))
    candidates = [address for address in named if address in reachable][:1]
    if not candidates:  # an interface with both kinds of address counts once
        candidates = [address for address in reachable if ":" not in address] or reachable
    if len(candidates) > 1:
        raise InputError(
            f"The name {host!r} does not say which of this host's addresses the others reach: "
            f"{listing(candidates)}. Give that address as --coordinator ADDRESS:PORT."
        )
    address = candidates[0] if candidates else "127.0.0.1"  # a machine with no network
    return f"[{address}]" if ":" in address else address


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_reachable(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return not (parsed.is_loopback or parsed.is_link_local)


def is_first_host() -> bool:
    """Returns whether this is process 0, which alone reads and writes the run folder."""
    return jax.process_index() == 0


def from_first_host(work: Callable[[], Result]) -> Result:
    """Calls `work` on the first host, and gives every host its result or error.

    All hosts must call this together.
    """
    if jax.process_count() == 1:
        return work()
    outcome: tuple[Result | None, Exception | None] = None, None
    if is_first_host():
        try:
            outcome = work(), None
        except (InputError, OSError) as error:
            outcome = None, error
    message = np.frombuffer(pickle.dumps(outcome), np.uint8)
    length = int(broadcast_one_to_all(np.int32(len(message))))
    received = broadcast_one_to_all(np.resize(message, length))
    result, failure = pickle.loads(np.asarray(received, np.uint8).tobytes())
    if failure is not None:
        raise failure
    return result
