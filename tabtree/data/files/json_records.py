"""From JSON to a frame of text: a list of records, JSON Lines, or a frame as pandas writes it."""

import json
import re
from pathlib import Path

import pandas as pd

from tabtree.data.columns.cells import TYPED
from tabtree.data.files.text_file import open_text
from tabtree.errors import InputError

_SPACE = re.compile(r"\s*")


def is_json(path: Path, encoding: str) -> bool:
    """Returns whether a text file is JSON, by its suffix or by how it begins."""
    with open_text(path, encoding) as file:
        begins_so = re.match(r'[\s\[]*\{\s*"[^"]*"\s*:', file.read(1000))
    return bool(begins_so or re.search(r"\.(nd)?jsonl?(\.\w+)?$", path.name.lower()))


def read_json(path: Path, encoding: str) -> pd.DataFrame:
    """Returns a row for each record. The keys of a nested record become columns such as "a.b"."""
    with open_text(path, encoding) as file:
        text = file.read().strip()
    # Numbers stay text, so that none loses a digit, and a label keeps its spelling.
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=lambda word: word if "e" in word.lower() else word + TYPED
    )
    documents, position = [], 0
    try:
        while position < len(text):
            document, end = decoder.raw_decode(text, position)
            documents.append(document)
            position = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        records = _records(documents[0]) if len(documents) == 1 else documents
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a table in valid JSON: {error}.") from None
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f'{path} must hold JSON records, as in [{{"a": 1}}, {{"a": 2}}].')
    frame = pd.json_normalize(records).astype(object)
    return frame.map(
        lambda cell: json.dumps(cell) if isinstance(cell, bool | list | dict) else cell
    )


def _records(document: object) -> list[object]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if {"columns", "data"} <= document.keys():
        return pd.DataFrame(document["data"], columns=document["columns"]).to_dict("records")
    lists = [part for part in document.values() if isinstance(part, list)]
    if wrapped := [part for part in lists if part and isinstance(part[0], dict)]:
        return max(wrapped, key=len)
    if not all(isinstance(part, list | dict) for part in document.values()):
        return [document]
    # Rows are the keys that are numbers, or else the more numerous ones.
    frame = pd.DataFrame(document, dtype=object)
    outer, inner = (
        (all(str(key).isdecimal() for key in keys), len(keys)) for keys in frame.axes[::-1]
    )
    return list(document.values()) if outer > inner and not lists else frame.to_dict("records")
