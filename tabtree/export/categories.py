"""Looking up categories in an ONNX graph, however the user's file spells them.

ONNX can split and join text, but has no portable way to change its case or its accents. So the
graph tidies the spaces, and its table lists each category in its usual cases and both Unicode
forms. The code of each spelling is whatever the model's own `Column.codes` gives.
"""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabtree.data.columns.column import Column
from tabtree.export.builder import Builder

_OTHER_SPACES = "\t\r\n\xa0\u200b\ufeff"
_MAX_PIECES = 4  # that a cell is cut into at one of those
_FILLER = "\x1f"  # a word that follows the last of a cell
_ABSENT = -1


def takes_text(column: Column) -> bool:
    """Returns whether a column's input is a string, and not a float64."""
    if column.kind != "category":
        return False
    # Bins and dates are no numbers, and float64 would merge long codes.
    numbers = pd.to_numeric(pd.Series(column.categories, dtype=object), errors="coerce")
    return not (column.numeric_categories and (numbers.abs() < 2**53).all())


def category_codes(graph: Builder, columns: Sequence[Column]) -> str:
    """Returns int32 [rows, columns] from the inputs of these columns. 0 is missing or unknown."""
    codes = {}
    for column in (column for column in columns if not takes_text(column)):
        table = {float(key): code for code, key in enumerate(column.categories, start=1)}
        codes[column.name] = _look_up(graph, column.name, table or {0.0: 0}, np.float64, 0)
    if texts := [column for column in columns if takes_text(column)]:
        codes |= _text_codes(graph, texts)
    return graph.cast(graph.side_by_side([codes[column.name] for column in columns]), np.int32)


def _text_codes(graph: Builder, columns: list[Column]) -> dict[str, str]:
    """Looks for each cell as it is, and failing that with its spaces tidied."""
    spellings = [_spellings(column) for column in columns]
    # One more than the longest has, so that a longer cell is not taken for its first words.
    n_words = 1 + max(len(_words(text)) for table in spellings for text in table)
    cells = graph.node("Concat", *(column.name for column in columns), axis=0)
    for space in _OTHER_SPACES:
        cells = _rejoined(graph, cells, space, space, _MAX_PIECES)
    cells = _rejoined(graph, cells, "", f" {_FILLER}", n_words)
    # Not by `Gather`, which in onnxruntime copies only the first of a row of strings.
    by_column = graph.node_with_outputs(len(columns), "Split", cells, num_outputs=len(columns))

    codes = {}
    for column, table, tidy_cells in zip(columns, spellings, by_column, strict=True):
        tidy_table: dict[str, int] = {}
        for text, code in table.items():
            words = (_words(text) + [_FILLER] * n_words)[:n_words]
            tidy_table.setdefault("".join(f"{word} " for word in words), code)
        tidy = _look_up(graph, tidy_cells, tidy_table, object, 0)
        exact = _look_up(graph, column.name, table, object, _ABSENT)
        is_absent = graph.node("Equal", exact, np.array(_ABSENT))
        codes[column.name] = graph.node("Where", is_absent, tidy, exact)
    return codes


def _spellings(column: Column) -> dict[str, int]:
    """Returns the code of each way to write the column's categories that the model knows."""
    cases = str, str.lower, str.upper, str.title, str.capitalize
    texts = list(column.categories)
    for case in cases:
        for form in ("NFC", "NFD"):
            for category in (*column.categories, "True", "False"):
                texts.append(unicodedata.normalize(form, case(category)))
    texts = list(dict.fromkeys(texts))
    codes, _ = column.codes(pd.Series(texts, dtype=object))
    return {text: int(code) for text, code in zip(texts, codes, strict=True) if code} or {"": 0}


def _words(text: str) -> list[str]:
    with_plain_spaces = text.translate(dict.fromkeys(map(ord, _OTHER_SPACES), " "))
    return [word for word in with_plain_spaces.split(" ") if word]


def _rejoined(graph: Builder, cells: str, delimiter: str, padding: str, n_pieces: int) -> str:
    """Splits each cell, and joins its first pieces with a space after each.

    Args:
        graph: The graph to add to.
        cells: Strings [cells].
        delimiter: Where to split; "" for runs of spaces.
        padding: What adds one more piece to a cell, so that every cell has enough.
        n_pieces: How many pieces are kept.
    """
    padded = graph.node("StringConcat", cells, np.array([padding * n_pieces], object))
    pieces, _ = graph.node_with_outputs(2, "StringSplit", padded, delimiter=delimiter)
    pieces = graph.node("StringConcat", pieces, np.array([" "], object))
    first = [graph.node("Gather", pieces, np.array(place), axis=1) for place in range(n_pieces)]
    return functools.reduce(functools.partial(graph.node, "StringConcat"), first)


def _look_up(graph: Builder, keys: str, table: dict, dtype: type, default: int) -> str:
    return graph.node(
        "LabelEncoder",
        keys,
        domain="ai.onnx.ml",
        keys_tensor=np.array(list(table), dtype),
        values_tensor=np.array(list(table.values()), np.int64),
        default_tensor=np.array([default], np.int64),
    )
