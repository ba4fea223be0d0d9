"""Reading ARFF. SciPy's reader rejects padded values, text attributes and sparse rows."""

import gzip
import re
import zlib
from pathlib import Path

import pandas as pd

from tabtree.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*(?=,|$)")
_NUMERIC = ("numeric", "real", "integer")


def read_arff(path: Path) -> pd.DataFrame:
    """Numeric attributes become floats, nominal ones categories, and the rest text."""
    content = path.read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from None
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")

    attributes: list[tuple[str, str | list[str | None]]] = []  # a type's name, or the categories
    rows: list[list[str | None]] | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("%"):
            continue
        if rows is not None:
            rows.append(_row(line, attributes, f"Line {number} of {path}"))
        elif declared := _ATTRIBUTE.match(line):
            name, kind = declared.groups()
            levels = [_value(field) for field in _fields(kind[1 : kind.rfind("}")])]
            attributes.append(
                (str(_value(name)), levels if kind[0] == "{" else kind.split()[0].lower())
            )
        elif line.lower().startswith("@data"):
            rows = []
    if rows is None or not attributes:
        raise InputError(f"{path} is not an ARFF file: it needs @attribute lines, and then @data.")

    cells = pd.DataFrame(rows, columns=range(len(attributes)), dtype=object)
    columns = [
        _typed(cells[place].rename(name), kind, path)
        for place, (name, kind) in enumerate(attributes)
    ]
    return pd.concat(columns, axis=1)


def _fields(line: str) -> list[str]:
    return _FIELD.findall(line) if "'" in line or '"' in line else line.split(",")


def _value(field: str) -> str | None:
    field = field.strip()
    if len(field) > 1 and field[0] == field[-1] in "'\"":
        return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), field[1:-1])
    return None if field in ("?", "") else field


def _row(line: str, attributes: list, place: str) -> list[str | None]:
    if not line.startswith("{"):
        row = [_value(field) for field in _fields(line)]
        if len(row) != len(attributes):
            raise InputError(f"{place} has {len(row)} values for {len(attributes)} attributes.")
        return row
    # A sparse row lists "index value". The rest are zero, or the first category.
    row = [kind[0] if isinstance(kind, list) else "0" for _, kind in attributes]
    try:
        for field in filter(str.strip, _fields(line[1:].removesuffix("}"))):
            index, value = field.split(maxsplit=1)
            row[int(index)] = _value(value)
    except (IndexError, ValueError):
        raise InputError(f"{place} is not a valid sparse row.") from None
    return row


def _typed(column: pd.Series, kind: str | list[str | None], path: Path) -> pd.Series:
    if isinstance(kind, list):
        wrong = column.notna() & ~column.isin(kind)
        typed = column.astype("category")
    elif kind in _NUMERIC:
        typed = pd.to_numeric(column, errors="coerce").astype(float)
        wrong = column.notna() & typed.isna()
    else:
        return column
    if wrong.any():
        raise InputError(
            f"In {path}, {column.name!r} holds {column[wrong].iloc[0]!r}, which its @attribute "
            "line does not allow."
        )
    return typed
