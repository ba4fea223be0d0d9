"""`scripts/benchmark`: prints a table, then the speed-ups as one line of JSON.

Those are over the authors' code if it is given, and otherwise over the other checkout.
`scripts/benchmark stacks` measures stacks of runs, and `scripts/benchmark rivals` our default
beside CatBoost and LightGBM. Each has its own --help.
"""

import argparse
import importlib
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import Figures, duration, in_fresh_process
from tabtree.cli.printing import print_table

HERE = Path(__file__).parent


def parse_arguments() -> argparse.Namespace:
    """Returns the checked command-line options."""
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("model", choices=sorted(p.parent.name for p in HERE.glob("*/cases.py")))
    parser.add_argument("--reference", metavar="DIR", type=Path, help="the authors' checkout")
    parser.add_argument("--reference-python", metavar="EXE", help="the Python that can run it")
    parser.add_argument(
        "--checkout", metavar="DIR", type=Path, help="another version of tabtree to compare with"
    )
    parser.add_argument("--case", action="append", help="time only this case; may be repeated")
    parser.add_argument("--rounds", type=int, default=1, help="alternate the sides this often")
    options = parser.parse_args()
    if bool(options.reference) != bool(options.reference_python):
        parser.error("--reference and --reference-python go together")
    if options.reference and not options.reference.is_dir():
        parser.error(f"{options.reference} is not a folder")
    if options.reference and not shutil.which(options.reference_python):
        parser.error(f"{options.reference_python} is not a program")
    if options.checkout and not (options.checkout / "tabtree").is_dir():
        parser.error(f"{options.checkout} is not a checkout of tabtree")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def time_side(options: argparse.Namespace, side: str, case: str, data_path: Path) -> Figures:
    """Times one case for "ours", the "checkout" or the "reference", in a fresh process."""
    module = "reference" if side == "reference" else "ours"
    arguments = "benchmarks.worker", f"benchmarks.{options.model}.{module}", case, str(data_path)
    if side != "reference":
        root = options.checkout.resolve() if side == "checkout" else HERE.parents[1]
        return in_fresh_process(*arguments, imports=[root])
    python = str(Path(shutil.which(options.reference_python) or "").absolute())
    return in_fresh_process(*arguments, python=python, imports=[options.reference.resolve()])


def time_case(
    options: argparse.Namespace, case: str, data: dict, sides: list[str]
) -> list[Figures]:
    """Returns each side's figures: medians over the rounds."""
    print(f"Timing {case}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        data_path = Path(scratch) / "data.npz"
        np.savez(data_path, **data)
        rounds = [
            [time_side(options, side, case, data_path) for side in sides]
            for _ in range(options.rounds)
        ]
    return [
        {key: statistics.median(figures[key] for figures in side) for key in side[0]}
        for side in zip(*rounds, strict=True)
    ]


def formatted(figures: Figures) -> list[str]:
    """Returns the warm time, the cold time and the peak memory, as text."""
    return [duration(figures["warm"]), duration(figures["cold"]), f"{figures['memory']:,.0f} MB"]


def main() -> None:
    """Times the chosen cases, and prints them."""
    options = parse_arguments()
    cases = importlib.import_module(f"benchmarks.{options.model}.cases")
    ours_only = getattr(cases, "OURS_ONLY", ())
    known = [*cases.CASES, *ours_only]
    if unknown := set(options.case or ()) - set(known):
        sys.exit(f"error: unknown case {unknown.pop()}; the cases are {', '.join(known)}")

    table = [["case", "side", "warm", "cold", "peak memory"]]
    speedups: dict[str, Figures] = {"warm": {}, "cold": {}}
    for case in options.case or known:
        others = ["reference"] if options.reference and case not in ours_only else []
        others += ["checkout"] if options.checkout else []
        ours, *theirs = time_case(options, case, cases.data(case), ["ours", *others])
        table.append([case, "ours", *formatted(ours)])
        for side, figures in zip(others, theirs, strict=True):
            ratios = {key: figures[key] / ours[key] for key in ("warm", "cold", "memory")}
            table.append([case, side, *formatted(figures)])
            table.append([case, f"{side} ÷ ours", *(f"{r:.2f}×" for r in ratios.values())])
            if side == "reference" or not options.reference:
                for key, by_case in speedups.items():
                    by_case[case] = round(ratios[key], 2)
    print_table(table)
    print(json.dumps(speedups))


if __name__ == "__main__":
    main()
