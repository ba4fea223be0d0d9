"""What a stack of runs saves: its speed on this device, or what it launches on an H100."""

import argparse
import json
import sys
from collections.abc import Iterator

from benchmarks.stacks import kernels
from benchmarks.stacks.fits import CASES, fits
from benchmarks.stacks.waits import waits_per_step
from device_check.stacks import runs_per_second
from tabtree.cli import process
from tabtree.cli.printing import print_table

Line = dict[str, str | float]


def speeds(name: str, size: int) -> Iterator[Line]:
    """Yields how often a fit waits for the device, and how much a stack gains on it."""
    line: Line = {"waits an epoch or tree": waits_per_step(fits(name, 1)[0])}
    if name != "treeg":
        speed = runs_per_second(fits(name, size))
        line |= {key.replace("_", " "): value for key, value in speed.items()}
    yield line


def compiled(name: str, size: int) -> Iterator[Line]:
    """Yields each program's kernels and memory on an H100, alone and in a stack."""
    if name != "treeg":
        alone, together = kernels.costs(name, 1), kernels.costs(name, size)
        for program, one in alone.items():
            many = together[program]
            counts: Line = {"kernels alone": one.kernels, "stacked": many.kernels}
            yield {"program": program, **counts, "MB alone": one[1], "MB stacked": many[1]}


def main() -> None:
    """Measures the chosen cases, and prints a table and then JSON."""
    parser = argparse.ArgumentParser(prog="scripts/benchmark stacks", description=__doc__)
    add = parser.add_argument
    add("--h100", action="store_true", help="compile only; needs JAX's CUDA plugin, and no GPU")
    add("--size", type=int, default=64, help="default %(default)s")
    add("--case", action="append", choices=CASES, help="only this one; may be repeated")
    options = parser.parse_args()
    if options.size < 2:
        parser.error("--size must be at least 2")
    process.keep_freed_memory()
    lines: list[Line] = []
    for name in options.case or CASES:
        print(f"Measuring {name}", file=sys.stderr)
        measured = (compiled if options.h100 else speeds)(name, options.size)
        lines += [{"case": name, **line} for line in measured]
    header = list(dict.fromkeys(key for line in lines for key in line))
    cells = ([line.get(key, "") for key in header] for line in lines)
    texts = [[f"{c:.4g}" if isinstance(c, float) else str(c) for c in row] for row in cells]
    print_table([header, *texts])
    print(json.dumps(lines))


if __name__ == "__main__":
    main()
