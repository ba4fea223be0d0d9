"""Checks every model on the device that JAX has, against the CPU. It fetches no data."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import jax

from device_check.cases import CHECKED, STACKED, TIMED
from device_check.checks import Checks, Result, time_a_step
from device_check.reference import beside_the_authors
from device_check.stacks import time_a_stack
from tabtree._utils.files import write_json
from tabtree.cli import process

_ENDED = "ended"  # the CPU's process leaves this file in a case's folder


class Report:
    """Runs checks, and writes their results before and after each, so a cut-off run shows where."""

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._started, self._seconds = path, time.monotonic(), seconds
        self._results: dict[str, dict[str, Result]] = {}
        self._about = {
            "backend": jax.default_backend(),
            "devices": [device.device_kind for device in jax.devices()],
            "matmul_precision": jax.config.values["jax_default_matmul_precision"] or "default",
            "xla_flags": os.getenv("XLA_FLAGS", ""),
            "versions": {name: metadata.version(name) for name in ("tabtree", "jax", "flax")},
        }

    @property
    def seconds_left(self) -> float:
        """The time in which a check may still start."""
        return self._seconds - (time.monotonic() - self._started)

    def check(self, case: str, name: str, work: Callable[[], Result]) -> bool:
        """Runs one check, prints and keeps its result, and returns whether it passed."""
        self.write(f"running {case}: {name}")
        try:
            result = work() if self.seconds_left > 0 else {"passed": False, "error": "out of time"}
            result = json.loads(json.dumps(result, default=bool), parse_constant=str)
        except Exception:  # one failure must not hide the rest
            result = {"passed": False, "error": traceback.format_exc(limit=-6)}
        self._results.setdefault(case, {})[name] = result
        figures = (f"{k} {v:.3g}" for k, v in result.items() if isinstance(v, float))
        verdict = "ok    " if result["passed"] else "FAILED"
        print(f"{verdict} {case}: {name}  {result.get('error') or ', '.join(figures)}", flush=True)
        return bool(result["passed"])

    @property
    def failed(self) -> list[str]:
        """The names of the checks that have failed so far."""
        return [
            f"{case}: {name}"
            for case, results in self._results.items()
            for name, result in results.items()
            if not result["passed"]
        ]

    def write(self, state: str) -> None:
        """Rewrites the report, with `state` at its head."""
        seconds = round(self._seconds - self.seconds_left, 1)
        head = {"state": state, "failed": self.failed, "seconds": seconds}
        write_json(self._path, head | self._about | {"checks": self._results})


def train_on_the_cpu(names: list[str], folder: Path) -> None:
    """Trains each case, in the process whose results the device's are compared with."""
    for name in names:
        (folder / name).mkdir(parents=True)
        try:
            Checks(CHECKED[name], folder / name).train()
        except Exception:  # the comparison then fails, and the other cases go on
            traceback.print_exc()
        (folder / name / _ENDED).touch()


def check_case(report: Report, name: str, scratch: Path, cpu: subprocess.Popen) -> None:
    """Runs all checks of one case. `cpu` is the process that trains it on the CPU."""
    checks, theirs = Checks(CHECKED[name], scratch / "device" / name), scratch / "cpu" / name

    def once_the_cpu_is_done(compare: Callable[[Path], Result]) -> Result:
        while not (theirs / _ENDED).exists() and cpu.poll() is None and report.seconds_left > 0:
            time.sleep(0.1)
        return compare(theirs)

    if report.check(name, "train", checks.train):
        stack = [checks.stack] if name in STACKED else []
        for check in (checks.repeat, checks.load, checks.resume, *stack):
            report.check(name, check.__name__, check)
        report.check(
            name, "train_as_the_cpu", partial(once_the_cpu_is_done, checks.train_as_the_cpu)
        )
    report.check(
        name, "predict_as_the_cpu", partial(once_the_cpu_is_done, checks.predict_as_the_cpu)
    )


def parse_arguments() -> argparse.Namespace:
    """Returns the command-line options."""
    parser = argparse.ArgumentParser(prog="scripts/check-device", description=__doc__)
    add = parser.add_argument
    add(
        "--out", metavar="FILE", type=Path, default="device-report.json", help="default %(default)s"
    )
    add("--only", metavar="CASE", nargs="+", choices=CHECKED, default=list(CHECKED))
    add("--seconds", type=float, default=900, help="no check starts later; default %(default)s")
    add("--reference", metavar="DIR", help="a checkout of the authors' DOFEN, to time beside ours")
    add("--reference-python", metavar="EXE", default=sys.executable, help="one with PyTorch")
    process.add_deterministic_flag(parser)
    add("--cpu-side", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    """Runs the chosen checks, and returns the exit code."""
    options = parse_arguments()
    if options.deterministic:
        process.make_deterministic()
    process.keep_freed_memory()
    if options.cpu_side:
        train_on_the_cpu(options.only, options.cpu_side)
        return 0

    report = Report(options.out, options.seconds)
    print(f"On {jax.device_count()} × {jax.devices()[0].device_kind}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "device_check", "--cpu-side", f"{scratch}/cpu"]
        alone = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1", "TABTREE_FAST": "1"}
        with subprocess.Popen([*command, "--only", *options.only], env=os.environ | alone) as cpu:
            try:
                for name in options.only:
                    check_case(report, name, Path(scratch), cpu)
            finally:
                cpu.kill()
    for name in filter(TIMED.__contains__, options.only):  # last, with the machine to itself
        report.check(name, "time", partial(time_a_step, TIMED[name]))
    if "lcn" in options.only:
        report.check("lcn", "time_a_stack", partial(time_a_stack, TIMED["lcn"]))
    if options.reference:
        beside = partial(beside_the_authors, options.reference, options.reference_python)
        report.check("dofen", "beside_the_authors", beside)

    report.write("failed" if report.failed else "passed")
    print(f"{len(report.failed) or 'No'} checks failed. The report is {options.out}.")
    return int(bool(report.failed))


if __name__ == "__main__":
    sys.exit(main())
