"""Adding a method of the user's to an experiment's tables, on the splits of the recorded runs."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tabtree.errors import InputError
from tabtree.runs.config_files import config_paths, flatten, read_config
from tabtree.runs.experiment import Cell, Experiment, Settings, Table
from tabtree.runs.tables.narrowing import method_and_set
from tabtree.runs.tables.plan import SplitPlan
from tabtree.runs.tables.store import ResultStore

# These say how a method uses the rows that it may train on. The other `data.` settings say which
# rows those are, and which are the test rows, so every method on a data set must share them.
METHODS_DATA_SETTINGS = ("data.hold_out", "data.max_validation_rows")


def read_methods(texts: Sequence[str], experiment: Experiment) -> dict[str, dict[str, Any]]:
    """Returns the settings of the methods that `--add` names, by their names in the tables.

    Args:
        texts: Models' names, dotted names, and configs or config files. Of a config, only the
            model and its settings count: the data set and the seeds are the experiment's.
        experiment: Its methods' names are not given to the new ones.
    """
    taken = {name for table in experiment.tables for name in table.quoted}
    taken |= {method_and_set(t, cell)[0] for t in experiment.tables for cell in t.cells}
    methods: dict[str, dict[str, Any]] = {}
    for text in dict.fromkeys(texts):
        if text.endswith(".py") or text in config_paths():
            values = flatten(read_config(text, {}))
            if "model_name" not in values:
                raise InputError(f"The config {text} has no 'model_name'.")
            short_name = Path(text).stem if text.endswith(".py") else text
            settings = {key: value for key, value in values.items() if not is_of_the_split(key)}
        else:
            short_name, settings = text.rpartition(".")[2], {"model_name": text}
        names = short_name, text, f"{text} (added)"
        methods[next(name for name in names if name not in taken | methods.keys())] = settings
    return methods


def is_of_the_split(key: str) -> bool:
    """Tells whether a setting picks the rows or the repeat, which the experiment decides."""
    return key == "seed" or (key.startswith("data.") and key not in METHODS_DATA_SETTINGS)


def with_methods(
    experiment: Experiment,
    methods: Mapping[str, Settings],
    plans: Iterable[SplitPlan],
    store: ResultStore,
) -> Experiment:
    """Gives each method a cell on every recorded data set, in the tables whose methods compete.

    Args:
        experiment: The experiment.
        methods: The new methods' settings, by their names.
        plans: The experiment's plans.
        store: Its records. A new cell has every split and seed that is recorded on its data set.
    """
    recorded: dict[tuple[str, str], list[tuple[Cell, dict[str, Any]]]] = {}
    for plan in plans:
        for job in filter(store.is_recorded, plan.final_jobs(plan.choice(store))):
            rows = {
                key: value for key, value in flatten(job.values).items() if is_of_the_split(key)
            }
            place = plan.table.title, method_and_set(plan.table, plan.cell)[1]
            recorded.setdefault(place, []).append((plan.cell, rows))

    def extended(table: Table) -> Table:
        new_cells = [
            _new_cell(table, method, settings, name, runs)
            for (title, name), runs in recorded.items()
            for method, settings in methods.items()
            if title == table.title and table.methods
        ]
        return dataclasses.replace(table, cells=[*table.cells, *new_cells])

    if not any(table.methods for table in experiment.tables):
        raise InputError("This experiment has no table of competing methods to add to.")
    return dataclasses.replace(experiment, tables=list(map(extended, experiment.tables)))


def _new_cell(
    table: Table,
    method: str,
    settings: Settings,
    name: str,
    runs: list[tuple[Cell, dict[str, Any]]],
) -> Cell:
    # A measure may suit one model only, so it is taken over only where the score needs it.
    cells = [cell for cell, _ in runs]
    metrics = [cell.metric for cell in cells]
    metric = max(metrics, key=metrics.count)
    same_metric = [cell for cell in cells if cell.metric == metric]
    needs_measure = metric is not None and all(cell.measure for cell in same_metric)
    measure = same_metric[0].measure if needs_measure else None

    defaults = {"data.split": 0}
    repeats = {repr(sorted((defaults | rows).items())): rows for _, rows in runs}
    row, column = (method, name) if table.methods == "rows" else (name, method)
    settings = {"data.name": runs[0][1]["data.name"], **settings}
    return Cell(row, column, settings, list(repeats.values()), metric=metric, measure=measure)
