"""Four devices in one process, and two processes on loopback, against one device."""

import json
import os
import signal
import socket
import subprocess
import sys
from unittest import mock

import jax
import pytest

import tabtree
from tabtree.cli.process import cache_compilations
from tabtree.errors import InputError
from tabtree.runs.execution import hosts
from tabtree.training import devices
from tests.helpers import (
    COMMAND,
    ROOT,
    assert_trees_close,
    fit_tiny,
    interrupt_run,
    slow_cases,
    tiny_config,
    tiny_data,
)
from tests.training.on_devices import CASES, fit_case


def with_devices(count):
    return {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}


@pytest.mark.parametrize("names", ["sbn", *slow_cases("dndf dofen lcn gin")])
def test_four_devices_share_the_work_and_give_one_devices_result(names, tmp_path):
    command = [sys.executable, "-m", "tests.training.on_devices", tmp_path, *names.split()]
    subprocess.run(command, cwd=ROOT, env=with_devices(4), check=True)
    for name in names.split():
        (alone, flops), shared = fit_case(name), tabtree.load(tmp_path / name)
        assert_trees_close(shared.variables, alone.variables, rtol=1e-3, atol=1e-4)
        test = tiny_data(name).test.inputs
        assert_trees_close(shared.predict_proba(test), alone.predict_proba(test), atol=1e-4)
        # Each device repeats the work that does not depend on rows, and these models are tiny.
        assert json.loads((tmp_path / f"{name}.json").read_text()) < 0.7 * flops, name
        # A stack of five, on the same four devices.
        in_a_stack = tabtree.load(tmp_path / f"{name}-stacked")
        assert_trees_close(in_a_stack.variables, alone.variables, rtol=1e-3, atol=1e-4)


def loopback_address():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{spare.getsockname()[1]}"


def on_two_hosts(name, folder, **settings):
    words = ["run", f"{name}/tiny", "--coordinator", loopback_address(), "--processes", "2"]
    words += [f"--config.model.{key}={value!r}" for key, value in settings.items()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen(
            [*COMMAND, *words, "--process", str(number), "--workdir", folder / str(number)],
            cwd=ROOT,
            env=with_devices(1),
            **pipes,
        )
        for number in range(2)
    ]
    try:
        return [(*process.communicate(timeout=400), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dndf", "sbn", "dofen", "lcn"])
def test_two_hosts_resume_one_devices_run_to_its_result(name, tmp_path):
    interrupt_run(tiny_config(name, **CASES[name]), tmp_path / "0", n_steps=1)
    (scores, errors, code), (their_scores, their_errors, their_code) = on_two_hosts(
        name, tmp_path, **CASES[name]
    )
    assert code == their_code == 0, errors + their_errors
    assert "Resuming after epoch 1" in errors
    assert scores.splitlines()[-1] == their_scores.splitlines()[-1]
    assert not (tmp_path / "1").exists()
    assert json.loads((tmp_path / "0/report.json").read_text())["n_devices"] == 2
    shared, alone = tabtree.load(tmp_path / "0/model.safetensors"), fit_tiny(name, **CASES[name])
    assert_trees_close(shared.variables, alone.variables, rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_the_first_hosts_refusal_stops_every_host(tmp_path):
    (tmp_path / "0").write_text("not a folder")
    for _, errors, code in on_two_hosts("lcn", tmp_path):
        assert code == 2
        assert "is a file" in errors


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        (("127.0.0.1:1", None, 0), "Give all of"),
        (("127.0.0.1:1", 2, 2), "from 0 to 1"),
        (("127.0.0.1", 2, 0), "HOST:PORT"),
    ],
)
def test_a_cluster_described_wrongly(cluster, message):
    with pytest.raises(InputError, match=message):
        hosts.connect(*cluster)


def test_sigterm_ends_a_process_that_has_joined_a_cluster():
    code = f"""
import os, signal, time
from tabtree.runs.execution import hosts
hosts.connect({loopback_address()!r}, 1, 0)
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(5)
"""
    ended = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=with_devices(1))
    assert ended.returncode == -signal.SIGTERM


@pytest.fixture
def connect(monkeypatch):
    """`hosts.connect` on a mock network. It returns where the process would call, and listen."""
    initialize = mock.Mock()
    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(jax.config, "update", mock.Mock())
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)

    def connect(coordinator, named="", local="", process=0):
        def getaddrinfo(host, port):
            if not named:
                raise socket.gaierror("not known")
            return [(None, None, None, "", (address, 0)) for address in named.split()]

        entries = [mock.Mock(family=-1, address="00:00:00:00:00:00")]
        for address in ["127.0.0.1", "::1", "fe80::1%eth0", *local.split()]:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            entries.append(mock.Mock(family=family, address=address))
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        monkeypatch.setattr(hosts.psutil, "net_if_addrs", lambda: {"all": entries})
        hosts.connect(coordinator, 2, process)
        (address, *_), options = initialize.call_args
        assert options["cluster_detection_method"] == "deactivate"
        return address, options.get("coordinator_bind_address")

    return connect


@pytest.mark.parametrize("address", ["127.0.0.1:7", "[::1]:7", "localhost:7"])
def test_a_coordinator_given_by_address_listens_only_there(address, connect):
    assert connect(address) == (address, address)


@pytest.mark.parametrize(
    ("named", "local", "expected"),
    [
        ("192.0.2.5", "198.51.100.1 192.0.2.5", "192.0.2.5:7"),
        ("127.0.1.1", "192.0.2.5 2001:db8::5", "192.0.2.5:7"),  # Debian's /etc/hosts
        ("203.0.113.9", "192.0.2.5", "192.0.2.5:7"),  # behind address translation
        ("2001:db8::5", "192.0.2.5 2001:db8::5", "[2001:db8::5]:7"),
        ("127.0.1.1", "", "127.0.0.1:7"),
    ],
)
def test_a_coordinator_given_by_name_listens_on_one_address(named, local, expected, connect):
    assert connect("first:7", named, local) == (expected, expected)


def test_the_other_processes_call_where_the_coordinator_listens(connect):
    assert connect("first:7", "192.0.2.5", "192.0.2.6", process=1)[0] == "first:7"
    assert connect("first:7", "127.0.1.1", "192.0.2.5", process=1)[0] == "192.0.2.5:7"
    assert connect("first:7", named="", process=1)[0] == "first:7"


def test_a_name_that_settles_no_address_is_refused_unless_one_is_set(connect, monkeypatch):
    with pytest.raises(InputError, match=r"192\.0\.2\.5, 198\.51\.100\.1\. Give"):
        connect("first:7", "127.0.1.1", "192.0.2.5 198.51.100.1")
    with pytest.raises(InputError, match="has no address"):
        connect("first:7")
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.2:7")
    assert connect("first:7") == ("first:7", None)


def test_several_hosts_keep_no_compilations(monkeypatch):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    before = dict(jax.config.values)
    cache_compilations()
    assert jax.config.values == before


def test_a_mesh_spans_the_slices_of_several_nodes():
    nodes = [mock.Mock(id=n, slice_index=n, process_index=n, platform="gpu") for n in range(2)]
    assert list(devices.mesh(nodes, "rows").devices) == nodes
