"""`tabtree compare`."""

from __future__ import annotations

import argparse
import collections
import contextlib
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tabtree._utils.files import MODEL_FILE, OutputKind, replacing, require_replaceable
from tabtree.cli import process
from tabtree.cli.file_options import add_file_options
from tabtree.cli.printing import print_comparison
from tabtree.cli.training_file import add_training_file, read_training_file
from tabtree.errors import InputError

if TYPE_CHECKING:
    from tabtree.data.files.training_data import TrainingData

_FIGURE = OutputKind("a figure of `tabtree compare`", rb"\x89PNG.*tEXtSoftware\0tabtree compare")


def register(commands: argparse._SubParsersAction) -> None:
    """Adds the command and its flags to the parser."""
    parser = commands.add_parser(
        "compare",
        help="cross-validate every model that suits your data",
        description="Scores our models and the installed baselines on the same folds.",
        allow_abbrev=False,
    )
    add_training_file(parser)
    add = parser.add_argument
    add("--time", metavar="SECONDS", type=float, default=math.inf, help="for all fits together")
    add("--folds", metavar="N", type=int, default=5, help="default 5")
    add("--models", metavar="NAME", nargs="+", default=[], help="default: all that suit the data")
    add("--metric", help="to rank by, also one of scikit-learn's; default log_loss or r2")
    add("--figure", metavar="PNG", type=Path, default="comparison.png", help="default %(default)s")
    add("--out", metavar="MODEL", type=Path, help="fit the best on all rows, and save it here")
    add(
        "--workdir",
        metavar="DIR",
        type=Path,
        help="keeps table.csv, and each fit's scores to resume",
    )
    process.add_deterministic_flag(parser)
    add_file_options(parser)
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    """Cross-validates the models, prints and draws their ranking, and may save the best."""
    if options.folds < 2 or not options.time > 0:
        raise InputError("--folds must be at least 2, and --time above 0.")
    if options.figure.suffix.lower() != ".png":
        raise InputError("--figure must name a .png file.")
    inputs = options.file, options.edges
    require_replaceable(options.figure, _FIGURE, inputs, "--figure")
    if options.out is not None:
        require_replaceable(options.out, MODEL_FILE, inputs)
    loaded = read_training_file(options)
    metric = _choose_metric(options.metric, loaded, options.folds)

    from tabtree.workflows.comparison import summary
    from tabtree.workflows.comparison.folder import ComparisonFolder
    from tabtree.workflows.comparison.rounds import make_folds, run_rounds
    from tabtree.workflows.comparison.trial_process import TrialProcess
    from tabtree.workflows.comparison.trials import suitable_models

    names, absent = suitable_models(loaded, options.models)
    folds = make_folds(loaded, options.folds, options.seed)
    folder = options.workdir and ComparisonFolder(options.workdir, loaded, folds, options.seed)
    with contextlib.closing(
        TrialProcess(loaded, folds, options.seed, metric, process.prepare_worker)
    ) as fitter:
        fitter.warm_up()
        attempt = folder.remembering(fitter.attempt, metric) if folder else fitter.attempt
        results = run_rounds(names, len(folds), attempt, options.time)
        left_out = results.dropped | dict.fromkeys(absent, "not installed (the baselines extra)")
        reasons = "".join(f"\n{name}: {reason}" for name, reason in left_out.items())
        if not results.trials:
            raise InputError(f"No model finished.{reasons}")

        table = summary.summarise(results.trials, metric)
        best = table.index[0]
        n_done = len(results.trials[best])
        which = f"the first {n_done} of {len(folds)}" if n_done < len(folds) else len(folds)
        print(f"\nMean ± deviation over {which} folds:")
        print_comparison(table, metric)
        print(reasons, end="\n" if reasons else "", flush=True)
        if folder:
            print(f"Wrote {folder.write_table(table.assign(folds=n_done))}", file=sys.stderr)
        with replacing(options.figure) as temporary:
            summary.draw(table, metric).savefig(
                temporary, format="png", dpi=120, metadata={"Software": "tabtree compare"}
            )
        print(f"Drew {options.figure}", file=sys.stderr)
        if results.was_interrupted:
            raise KeyboardInterrupt
        if options.out is not None:
            fitter.save(best, options.out)
            print(f"Saved {best}, fitted on all rows, as {options.out}", file=sys.stderr)


def _choose_metric(metric: str | None, loaded: TrainingData, n_folds: int) -> str:
    """Classifiers rank by log loss: accuracy cannot tell them apart where one class is rare."""
    from tabtree.core.scores import ALL_SCORES, CLASSIFICATION_SCORES, REGRESSION_SCORES
    from tabtree.training.scoring.scorers import find_scorer
    from tabtree.training.tasks import TASKS

    is_classifier = TASKS[loaded.task].gives_probabilities
    if metric is None or (metric == "loss" and is_classifier):
        return "log_loss" if is_classifier else "r2"
    names = CLASSIFICATION_SCORES if is_classifier else REGRESSION_SCORES
    if metric not in ALL_SCORES:
        find_scorer(metric)
    elif metric not in names:
        raise InputError(f"For {loaded.task}, --metric is one of: {', '.join(names)}, or a scorer.")
    if metric == "auc" and loaded.task == "classification":
        counts = collections.Counter(loaded.targets.tolist())
        if sum(count >= n_folds for count in counts.values()) < 2:
            raise InputError(f"--metric auc needs two classes, each with {n_folds} rows or more.")
    return metric
