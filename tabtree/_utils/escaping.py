"""Keeping users' text as text, in formats that would take some of it for markup or formulas."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

# A spreadsheet would run such a cell. Signs alone, and a signed number, are harmless.
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![-+]*$|[\d.,]+(e[-+]?\d+)?$)", re.IGNORECASE)
# An underscore inside a word, and a bracket that starts no link, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\|*`~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])|&(?=#?\w+;)")
_TAG = re.compile(r"<(?=[A-Za-z/!?])")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def for_csv(cell: Any) -> Any:
    """Returns a cell with a leading ' if a spreadsheet would run it, and any other as it is."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def for_markdown(text: object) -> str:
    """Returns text on one line, with all that Markdown would take for markup escaped."""
    return _TAG.sub("&lt;", _MARKUP.sub(r"\\\g<0>", " ".join(str(text).splitlines())))


def for_xml(markup: str) -> str:
    """Returns markup with a space for each character that XML cannot hold at all."""
    return _NOT_XML.sub(" ", markup)


def plain_number(value: float, digits: int = 4) -> str:
    """Returns a number rounded to `digits` digits, with no exponent unless it is huge or tiny."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.12g}" if abs(rounded) >= 10_000 else f"{rounded:.12g}"


def add_legend(
    parent: "Axes | FigureBase",
    handles: "Sequence[Artist]",
    labels: Iterable[object],
    **options: Any,
) -> None:
    """Adds a legend of plain labels, where matplotlib would take $…$ for maths and hide _x."""
    legend = parent.legend(handles, ["?"] * len(handles), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), parse_math=False)
