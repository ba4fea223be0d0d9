"""An experiment cut down to some of its cells, or with some settings overridden."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from tabtree.core.contract import as_variant, find_model
from tabtree.errors import InputError, listing, unknown
from tabtree.runs.config_files import flatten
from tabtree.runs.experiment import Cell, Experiment, Settings, Table

# What `--only` is matched against, in the order in which the kinds of match are tried. A whole
# name comes before a part of one, or "lcn" could never be had without "alcn".
_MATCHES: list[tuple[tuple[str, ...], Callable[[str, str], bool]]] = [
    (("row", "column"), str.__eq__),
    (("row", "column", "data.name"), str.__contains__),
    (("model_name",), str.__eq__),
]


def method_and_set(table: Table, cell: Cell) -> tuple[str, str]:
    """Returns the names of a cell's method and of its data set, which are its row and column."""
    return (cell.row, cell.column) if table.methods == "rows" else (cell.column, cell.row)


def with_cells(experiment: Experiment, keep: Callable[[Table, Cell], bool]) -> Experiment:
    """Returns an experiment with only some of its cells, and without any emptied table."""
    tables = [
        dataclasses.replace(table, cells=[cell for cell in table.cells if keep(table, cell)])
        for table in experiment.tables
    ]
    return dataclasses.replace(experiment, tables=[table for table in tables if table.cells])


def only(experiment: Experiment, texts: Sequence[str], added: Collection[str] = ()) -> Experiment:
    """Keeps the cells that `--only` names.

    Args:
        experiment: The whole experiment.
        texts: Names of data sets or methods, or parts of them. Texts that name the same kind of
            thing add up, and the kinds narrow each other down.
        added: Methods that stay on every data set that does.
    """
    if not texts:
        return experiment
    cells = [cell for table in experiment.tables for cell in table.cells]
    ids_by_kind: dict[str, set[int]] = {}
    for text in texts:
        kind, matching = _matching(cells, text.casefold())
        ids_by_kind.setdefault(kind, set()).update(map(id, matching))
    if not (kept := set.intersection(*ids_by_kind.values())):
        raise InputError(f"No cell matches {' and '.join(map(repr, texts))} at once.")

    def keep(table: Table, cell: Cell) -> bool:
        method, name = method_and_set(table, cell)
        if method in added:
            return any(id(c) in kept and method_and_set(table, c)[1] == name for c in table.cells)
        return id(cell) in kept

    narrowed, notes = with_cells(experiment, keep), list(experiment.notes)
    if experiment.sections or any(table.published_means for table in experiment.tables):
        notes.append("Published means and further analyses need every cell, so they are left out.")
    tables = [dataclasses.replace(table, published_means={}) for table in narrowed.tables]
    return dataclasses.replace(experiment, tables=tables, notes=notes, sections=None)


def _matching(cells: list[Cell], text: str) -> tuple[str, list[Cell]]:
    """Returns the kind of name that a text matches, and the cells that have it."""
    names = [{**flatten(cell.settings), "row": cell.row, "column": cell.column} for cell in cells]
    for kinds, matches in _MATCHES:
        hits = [
            (kind, cell)
            for kind in kinds
            for cell, cell_names in zip(cells, names, strict=True)
            if matches(str(cell_names.get(kind, "")).casefold(), text)
        ]
        if hits:
            return hits[0][0], [cell for _, cell in hits]
    labels = dict.fromkeys(name for cell in cells for name in (cell.row, cell.column))
    raise InputError(f"--only {text!r} matches none of: {listing(labels, 60)}.")


def overridden(
    experiment: Experiment, overrides: Mapping[str, Any], methods: Collection[str] | None = None
) -> Experiment:
    """Overrides settings, in repeats and searches too. A model that lacks one goes without it.

    Args:
        experiment: The experiment.
        overrides: The new values, by dotted keys.
        methods: The only methods to change, or None for all.
    """
    if not overrides:
        return experiment
    known: set[str] = set()  # the settings of the models that were met

    def for_model(settings: Settings) -> dict[str, Any]:
        name = overrides.get("model_name", settings.get("model_name"))
        fields = dataclasses.fields(find_model(as_variant(name)[0]).Config) if name else ()
        names = {field.name for field in fields}
        known.update(names)
        return {key: value for key, value in overrides.items() if _model_setting(key) in names}

    def without_overridden(layers: Iterable[Settings]) -> list[dict[str, Any]]:
        rest = [{k: v for k, v in flatten(layer).items() if k not in overrides} for layer in layers]
        return list({repr(layer): layer for layer in rest}.values())

    def changed(table: Table, cell: Cell) -> Cell:
        if methods is not None and method_and_set(table, cell)[0] not in methods:
            return cell
        (settings,) = without_overridden([cell.settings])
        settings |= {key: value for key, value in overrides.items() if not _model_setting(key)}
        repeats, search = without_overridden(cell.repeats), without_overridden(cell.search)
        if any("model_name" in candidate for candidate in search):
            search = [candidate | for_model(settings | candidate) for candidate in search]
        else:
            repeats = [repeat | for_model(settings | repeat) for repeat in repeats]
        return dataclasses.replace(cell, settings=settings, repeats=repeats, search=search)

    tables = [
        dataclasses.replace(table, cells=[changed(table, cell) for cell in table.cells])
        for table in experiment.tables
    ]
    for name in set(filter(None, map(_model_setting, overrides))) - known:
        raise unknown("setting", name, known, "model.")
    values = ", ".join(f"`{key}={value}`" for key, value in overrides.items())
    where = "wherever a model has the setting" if methods is None else "for the added methods"
    departures = [f"Overridden, {where}: {values}.", *experiment.departures]
    return dataclasses.replace(experiment, tables=tables, departures=departures)


def _model_setting(key: str) -> str:
    return key.split(".")[1] if key.startswith("model.") else ""
