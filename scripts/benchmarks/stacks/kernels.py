"""Compiles the loop's body programs for an H100, on a machine with no GPU. It runs none of them."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import jax
from jax.experimental import topologies
from jax.sharding import NamedSharding, PartitionSpec

import tabtree
from benchmarks.stacks.fits import fits
from tabtree.training import devices, input_pipeline
from tabtree.training.objective import apply_to_chunk
from tabtree.training.stacking import batched_runs
from tabtree.training.steps import run_steps

# NVIDIA's figures for the H100 SXM, under the names of XLA's `GpuDeviceInfoProto`.
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 80 * 10**9,
    "memory_bandwidth": 3350 * 10**9,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "threads_per_warp": 32,
    "threads_per_block_limit": 2**10,
    "threads_per_core_limit": 2**11,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
}
_NAMES = {"start_epoch": "leaf update", "run_steps": "steps", "outputs_of_table": "validation"}
_KERNEL = re.compile(r" (?:fusion|custom-call|copy|scatter|sort)\(")


class Cost(NamedTuple):
    """Holds what one compiled program asks of the device."""

    kernels: int  # in the program's text: one in a loop counts once
    megabytes: float  # of its arguments, results and scratch


class _SeenEnoughError(Exception):
    pass


def h100() -> Any:
    """Returns a description of an H100 that XLA can compile for."""
    card = " ".join(f"{name}: {value}" for name, value in _H100.items())
    target = (
        f"gpu_device_info {{ {card} cuda_compute_capability {{ major: 9 }} }} "
        'platform_name: "CUDA" runtime_version { major: 13 } dnn_version_info { major: 9 minor: 7 }'
    )
    topology = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1")
    return topology.devices[0]


def costs(name: str, n_runs: int) -> dict[str, Cost]:
    """Returns the cost of each program that the loop calls in an epoch, with the plain networks."""
    calls: dict[str, tuple[Callable, tuple]] = {}

    def noting(real: Callable) -> Callable:
        def note(batched: Any, function: Any, *arrays: Any) -> Any:
            assert n_runs == 1 or {len(a) for a in jax.tree.leaves(arrays[1:])} == {n_runs}
            calls[_NAMES[function.__name__]] = partial(real, batched, function), arrays
            if function is input_pipeline.outputs_of_table:
                raise _SeenEnoughError
            return (arrays[1], None, None) if function is run_steps else arrays[1]

        return note

    def note_prediction(function: Any, objective: Any, *arrays: Any) -> None:
        calls["validation"] = partial(apply_to_chunk, function, objective), arrays
        raise _SeenEnoughError

    with (
        mock.patch.object(batched_runs.SingleRun, "call", noting(batched_runs.SingleRun.call)),
        mock.patch.object(batched_runs.BatchedRuns, "call", noting(batched_runs.BatchedRuns.call)),
        mock.patch.object(input_pipeline, "apply_to_chunk", note_prediction),
        mock.patch.object(jax, "default_backend", return_value="gpu"),
    ):
        for error in tabtree.stacked(fits(name, n_runs), n_runs, return_errors=True):
            if not isinstance(error, _SeenEnoughError):
                raise error
        return {name: cost(*call) for name, call in calls.items()}


def cost(function: Callable, arrays: tuple) -> Cost:
    """Compiles the function for an H100, and counts its kernels and memory."""
    card = NamedSharding(devices.mesh([h100()], "card"), PartitionSpec())
    shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=card), arrays)
    compiled: Any = jax.jit(function).lower(*shapes).compile()
    bodies = re.split(r"\n(?=\S.*\{\n)", compiled.as_text())
    fused = set(re.findall(r" fusion\(.*calls=(%[\w.\-]+)", compiled.as_text()))
    kernels = sum(len(_KERNEL.findall(body)) for body in bodies if body.split()[0] not in fused)
    memory = compiled.memory_analysis()
    size = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return Cost(kernels, size / 1e6)
