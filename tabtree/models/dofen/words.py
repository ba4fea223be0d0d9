"""A tree's conditions, in the user's own columns and units."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tabtree._utils.escaping import plain_number
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.tables import TableEncoder
from tabtree.models.dofen.expansion import FLAG
from tabtree.models.dofen.explain import forests_of, tree_columns
from tabtree.models.dofen.fit import Forest

_N_CONDITIONS, _N_CATEGORIES = 3, 4  # that are named


def trees_in_words(model: TrainedModel, trees: Iterable[int]) -> list[str]:
    """Each goes on from "The tree"."""
    forests = forests_of(model)
    size = len(forests[0].variables["structure"]["trees"])
    return [_tree(model, forests[tree // size], tree % size) for tree in trees]


def _tree(model: TrainedModel, forest: Forest, tree: int) -> str:
    columns, params = (
        tree_columns(forest.objective, forest.variables)[tree],
        forest.variables["params"],
    )
    own = {**forest.variables["structure"].get("thresholds", {}), **params.get("thresholds", {})}
    tested = (
        f"tests {', '.join(dict.fromkeys(model.feature_names[c] for c in forest.origins[columns]))}"
    )
    if not ("centres" in own and "kernel" in params.get("weights", {})):
        return tested  # Δ2 is a network, in which a condition has no one direction
    if not isinstance(model.encoder, TableEncoder):
        return tested

    # A condition turns where z = 0, and adds to the tree's weight on one side of that.
    slopes = own["slopes"][tree] * (1 + own["stretch"][tree])
    cuts = own["centres"][tree] - own["shift"][tree] / np.where(slopes, slopes, np.inf)
    pulls = params["weights"]["kernel"][tree].mean(axis=1)[: len(columns)] * np.sign(slopes)
    by_column: dict[int, str] = {}  # only a column's strongest condition is named
    for n in np.argsort(-np.abs(pulls)):
        if words := _condition(model.encoder, forest, own, columns[n], cuts[n], pulls[n] > 0):
            by_column.setdefault(forest.origins[columns[n]], words)
    kept = list(by_column.values())[:_N_CONDITIONS]
    return f"favours rows where {' and '.join(kept)}" if kept else tested


def _condition(
    encoder: TableEncoder, forest: Forest, own: Any, column: int, cut: float, is_above: bool
) -> str:
    """Empty if it holds for every value, or for none."""
    layout, origin = encoder.layout, forest.origins[column]
    name = encoder.feature_names[origin]
    if column < layout.n_numeric:
        value = encoder.scaler.in_units(column, cut)
        is_date = column < len(encoder.numeric) and encoder.numeric[column].kind == "date"
        shown = (
            np.datetime64(int(value), "s").astype("datetime64[D]")
            if is_date
            else plain_number(value)
        )
        return f"{name} {'>' if is_above else '≤'} {shown}"
    if origin < layout.n_numeric:
        return f"{name} is {'missing' if is_above else 'not missing'}" if 0 < cut < 1 else ""

    source = origin - layout.n_numeric
    start, table = sum(layout.cardinalities[:source]), own.get("positions")
    if (expansion := forest.expansion) is not None:
        place = column - layout.n_numeric - len(layout.gap_columns)
        start, table = expansion.starts[place], expansion.tables
    labels = np.array(["unknown", *encoder.categorical[source].categories], object)
    holds = (table[start : start + len(labels)] > cut) == is_above
    if holds.all() or not holds.any():
        return ""
    if len(labels) == 3 and holds[1] != holds[2]:
        return f"{name} is {labels[1 + holds[2]]}"
    is_flag = expansion is not None and expansion.kinds[place] == FLAG
    is_negated = not is_above if is_flag else bool(holds.mean() > 0.5)
    named = labels[holds != is_negated].tolist()
    more = f" or {len(named) - _N_CATEGORIES} more" * (len(named) > _N_CATEGORIES)
    return f"{name} is {'not ' * is_negated}{' or '.join(named[:_N_CATEGORIES])}{more}"
