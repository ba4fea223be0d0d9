"""Our defaults, CatBoost and LightGBM, on generated tables of 20 columns and two classes."""

import argparse
import json
import sys

from benchmarks.processes import duration, in_fresh_process
from benchmarks.rivals.measure import MODELS
from tabtree.cli.printing import print_table

_TIMES = ("first fit", "batch", "one row")


def main() -> None:
    """Prints a table of times, memory and accuracy, and then the same as JSON."""
    parser = argparse.ArgumentParser(prog="scripts/benchmark rivals", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, nargs="+", default=[10**3, 10**4, 10**5, 10**6], metavar="N")
    add("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    if min(options.rows) < 100:
        parser.error("--rows must be at least 100")

    lines, table = [], [["rows", "model", *_TIMES, "peak memory", "accuracy"]]
    for n_rows in options.rows:
        for name in options.models:
            print(f"Timing {name} on {n_rows:,} rows", file=sys.stderr)
            figures = in_fresh_process("benchmarks.rivals.measure", name, str(n_rows))
            lines.append({"rows": n_rows, "model": name, **figures})
            rest = f"{figures['memory']:,.0f} MB", f"{figures['accuracy']:.3f}"
            table.append([f"{n_rows:,}", name, *(duration(figures[key]) for key in _TIMES), *rest])
    print_table(table)
    print(json.dumps(lines))


if __name__ == "__main__":
    main()
