"""A tree's threshold in the user's own columns and units."""

from typing import NamedTuple

import numpy as np

from tabtree._utils.escaping import plain_number
from tabtree.data.encoding.category_statistics import FLAG, CategoryStatistics
from tabtree.data.encoding.tables import TableEncoder

_MAX_NAMED_CATEGORIES = 4


class Threshold(NamedTuple):
    """Holds one condition of a trained tree, made hard."""

    column: int  # among the network's columns
    origin: int  # the encoded column that this comes from
    cut: float  # in the network's units
    is_above: bool  # whether the tree favours the rows above the cut


def threshold_in_words(
    threshold: Threshold,
    encoder: TableEncoder,
    expansion: CategoryStatistics | None,
    positions: np.ndarray | None,
) -> str:
    """Returns a phrase such as "age > 40", or "" if it would hold for every value or for none.

    Args:
        threshold: The condition to describe.
        encoder: The preprocessing, which knows the columns' names, units and categories.
        expansion: The model's expansion of the columns, if it has one.
        positions: Without an expansion, the value that stands for each category of each column.
    """
    layout, name = encoder.layout, encoder.feature_names[threshold.origin]
    column, origin, cut, is_above = threshold
    if column < layout.n_numeric:
        return f"{name} {'>' if is_above else '≤'} {_in_units(encoder, column, cut)}"
    if origin < layout.n_numeric:  # the flag of a numeric column's missing values
        return f"{name} is {'missing' if is_above else 'not missing'}" if 0 < cut < 1 else ""

    source, is_flag = origin - layout.n_numeric, False
    labels = np.array(["unknown", *encoder.categorical[source].categories], object)
    if expansion is None:
        assert positions is not None
        values = positions[sum(layout.cardinalities[:source]) :]
    else:
        place = column - layout.n_numeric - len(layout.gap_columns)
        if expansion.sources[place] >= len(layout.cardinalities):
            first, second = (
                encoder.feature_names[c] for c in expansion.both_origins(layout)[column]
            )
            return f"{first} and {second} form certain pairs"
        values = expansion.tables[expansion.starts[place] :]
        is_flag = expansion.kinds[place] == FLAG
    holds = (values[: len(labels)] > cut) == is_above
    if holds.all() or not holds.any():
        return ""
    if len(labels) == 3 and holds[1] != holds[2]:
        return f"{name} is {labels[1 + holds[2]]}"
    is_negated = not is_above if is_flag else bool(holds.mean() > 0.5)
    return f"{name} is {'not ' if is_negated else ''}{_any_of(labels[holds != is_negated])}"


def _in_units(encoder: TableEncoder, column: int, cut: float) -> str:
    value = encoder.scaler.in_units(column, cut)
    if column < len(encoder.numeric) and encoder.numeric[column].kind == "date":
        return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
    return plain_number(value)


def _any_of(labels: np.ndarray) -> str:
    named = labels[:_MAX_NAMED_CATEGORIES].tolist()
    if len(labels) > len(named):
        named.append(f"{len(labels) - len(named)} more")
    return " or ".join(named)
