"""Reading ARFF. liac-arff refuses dates, and SciPy padded values, text and sparse rows."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tabtree.data.files.text_file import find_encoding, open_text
from tabtree.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)(.*)", re.I)
_COMMENT = re.compile(rf"({_QUOTED})|(?:^|\s)%.*")
_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*(?=,|$)")
# The letters of Java's date patterns, in which ARFF declares them.
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_DATE_PARTS |= {"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z"}


class _Attribute(NamedTuple):
    name: str
    kind: str | list[str | None]  # its type, or its categories
    date_pattern: str | None


def read_arff(path: Path, encoding: str | None = None) -> pd.DataFrame:
    """Returns a frame whose columns have the declared types: floats, categories, dates or text."""
    attributes: list[_Attribute] = []
    rows: list[list[str | None]] | None = None
    with open_text(path, encoding or find_encoding(path)) as text:
        for number, line in enumerate(text, start=1):
            line = (_COMMENT.sub(r"\1", line) if "%" in line else line).strip()
            if line and rows is not None:
                rows.append(_row(line, attributes, f"Line {number} of {path}"))
            elif declared := _ATTRIBUTE.match(line):
                name, kind, pattern = declared.groups()
                kind = list(map(_value, _fields(kind[1:-1]))) if kind[0] == "{" else kind.lower()
                attributes.append(_Attribute(str(_value(name)), kind, _value(pattern)))
            elif line.lower().startswith("@data"):
                rows = []
    if rows is None or not attributes:
        raise InputError(f"{path} is not an ARFF file: it needs @attribute lines, and then @data.")
    cells = pd.DataFrame(rows, columns=range(len(attributes)), dtype=object)
    return pd.concat([_typed(cells[n], attributes[n], path) for n in cells], axis=1)


def _fields(line: str) -> list[str]:
    return _FIELD.findall(line) if "'" in line or '"' in line else line.split(",")


def _value(field: str) -> str | None:
    field = field.strip()
    if len(field) > 1 and field[0] == field[-1] in "'\"":
        return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), field[1:-1])
    return None if field in ("?", "") else field


def _row(line: str, attributes: list[_Attribute], place: str) -> list[str | None]:
    if not line.startswith("{"):
        fields = _fields(line)
        if len(fields) == 1 < len(attributes):  # tabs or spaces may separate them too
            fields = re.findall(rf"{_QUOTED}|\S+", line)
        if len(fields) != len(attributes):
            raise InputError(f"{place} has {len(fields)} values for {len(attributes)} attributes.")
        return list(map(_value, fields))
    # A sparse row lists "index value". The rest are zero, or the first category.
    row = [kind[0] if isinstance(kind, list) else "0" for _, kind, _ in attributes]
    try:
        for field in filter(str.strip, _fields(line[1:].removesuffix("}"))):
            index, value = field.split(maxsplit=1)
            row[range(len(row)).index(int(index))] = _value(value)
    except ValueError:
        raise InputError(f"{place} is not a valid sparse row.") from None
    return row


def _typed(column: pd.Series, attribute: _Attribute, path: Path) -> pd.Series:
    (name, kind, pattern), typed = attribute, column
    if isinstance(kind, list):
        typed = column.where(column.isin(kind)).astype("category")
    elif kind in ("numeric", "real", "integer"):
        typed = pd.to_numeric(column, errors="coerce").astype(float)
    elif kind == "date" and pattern:
        form = re.sub(r"'([^']*)'|([a-zA-Z])\2*", _date_part, pattern.replace("%", "%%"))
        try:
            typed = pd.to_datetime(column, format=form, utc=True, errors="coerce")
        except (ValueError, re.error):
            raise InputError(
                f"In {path}, {name!r} has the unknown date format {pattern!r}."
            ) from None
    if (wrong := column[column.notna() & typed.isna()]).size:
        cause = f"{name!r} holds {wrong.iloc[0]!r}, which its @attribute line does not allow"
        raise InputError(f"In {path}, {cause}.")
    return typed.rename(name)


def _date_part(part: re.Match[str]) -> str:
    return _DATE_PARTS.get(part[0]) or _DATE_PARTS.get(part[2] or "") or part[1] or part[0]
