"""An experiment cut down to some of its cells, or with some settings overridden."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabtree.core.contract import as_variant, find_model
from tabtree.errors import InputError, listing, unknown
from tabtree.runs.experiment import Cell, Experiment, Settings, dotted


def only(experiment: Experiment, texts: Sequence[str]) -> Experiment:
    """Texts that name the same kind of thing add up, and the kinds narrow each other down."""
    if not texts:
        return experiment
    cells = [cell for table in experiment.tables for cell in table.cells]
    names = [[name.casefold() for name in _names(cell)] for cell in cells]
    by_kind: dict[int, set[int]] = {}
    for text in map(str.casefold, texts):
        # A whole name comes before a part of one, or "lcn" could never be had without "alcn".
        every = [(cell, *named) for cell, own in enumerate(names) for named in enumerate(own)]
        hits = [own for own in every if own[1] < 2 and own[2] == text]
        hits = hits or [own for own in every if own[1] < 3 and text in own[2]]
        if not (hits := hits or [own for own in every if text == own[2]]):
            labels = dict.fromkeys(name for cell in cells for name in (cell.row, cell.column))
            raise InputError(f"--only {text!r} matches none of: {listing(labels, 60)}.")
        by_kind.setdefault(min(kind for _, kind, _ in hits), set()).update(own[0] for own in hits)
    if not (kept := {id(cells[place]) for place in set.intersection(*by_kind.values())}):
        raise InputError(f"No cell matches {' and '.join(map(repr, texts))} at once.")
    tables = [
        dataclasses.replace(table, cells=own, published_means={})
        for table in experiment.tables
        if (own := [cell for cell in table.cells if id(cell) in kept])
    ]
    note = "Published means and further analyses need every cell, so they are left out."
    is_cut = experiment.sections or any(table.published_means for table in experiment.tables)
    notes = [*experiment.notes, *[note] * bool(is_cut)]
    return dataclasses.replace(experiment, tables=tables, notes=notes, sections=None)


def _names(cell: Cell) -> tuple[str, ...]:
    settings = dotted(cell.settings)
    own = cell.row, cell.column, settings.get("data.name", ""), settings.get("model_name", "")
    return tuple(map(str, own))


def overridden(experiment: Experiment, overrides: Mapping[str, Any]) -> Experiment:
    """They beat repeats and searches. A model that lacks one of the settings goes without it."""
    if not overrides:
        return experiment
    known: set[str] = set()

    def suited(settings: Settings) -> dict[str, Any]:
        name = overrides.get("model_name", settings.get("model_name"))
        fields = dataclasses.fields(find_model(as_variant(name)[0]).Config) if name else ()
        known.update(own := {field.name for field in fields})
        return {k: v for k, v in overrides.items() if _model_setting(k) in own}

    def without(layers: Iterable[Settings]) -> list[dict[str, Any]]:
        rest = ({k: v for k, v in dotted(own).items() if k not in overrides} for own in layers)
        return list({repr(own): own for own in rest}.values())

    def changed(cell: Cell) -> Cell:
        (settings,) = without([cell.settings])
        settings |= {key: value for key, value in overrides.items() if not _model_setting(key)}
        repeats, search = without(cell.repeats), without(cell.search)
        if any("model_name" in own for own in search):
            search = [own | suited(settings | own) for own in search]
        else:
            repeats = [own | suited(settings | own) for own in repeats]
        return dataclasses.replace(cell, settings=settings, repeats=repeats, search=search)

    tables = [
        dataclasses.replace(table, cells=list(map(changed, table.cells)))
        for table in experiment.tables
    ]
    for name in set(filter(None, map(_model_setting, overrides))) - known:
        raise unknown("setting", name, known, "model.")
    given = ", ".join(f"`{key}={value}`" for key, value in overrides.items())
    departure = f"Overridden, wherever a model has the setting: {given}."
    return dataclasses.replace(
        experiment, tables=tables, departures=[departure, *experiment.departures]
    )


def _model_setting(key: str) -> str:
    return key.split(".")[1] if key.startswith("model.") else ""
