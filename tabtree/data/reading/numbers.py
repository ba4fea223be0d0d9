"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and 12%."""

import re
import unicodedata

import numpy as np
import pandas as pd

# Gaps in a column of numbers or dates. Among categories "NA" and "None" are values like any other.
GAPS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"})
_BOOLEANS = {"true": 1.0, "false": 0.0}
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_DECORATED = re.compile(r"([-+]?)[$€£¥]? ?([-+]?)([\d.,]+(?:e[-+]?\d+)?) ?([$€£¥%]?)(-?)")
_FORMS = {
    point: re.compile(rf"([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{point}\d*)?(e[-+]?\d+)?")
    for point, group in (".,", ",.")
}
_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_GROUPED = r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}"


def readings(cells: pd.Series) -> pd.DataFrame:
    """Each cell's value if the decimal mark is "." and if it is ",", or NaN; and "gap"."""
    is_plain = cells.str.fullmatch(_PLAIN).to_numpy(bool)
    plain = cells[is_plain]
    found = np.full((len(cells), 3), np.nan)
    values = plain.astype("float64[pyarrow]").to_numpy(np.float64)
    # With a decimal comma, a point can only group thousands.
    grouped = np.where(plain.str.fullmatch(_GROUPED), np.round(values * 1000), np.nan)
    found[is_plain, 0] = values
    found[is_plain, 1] = np.where(plain.str.contains(".", regex=False), grouped, values)
    codes, distinct = pd.factorize(cells[~is_plain])
    found[~is_plain] = np.array([_read(text) for text in distinct]).reshape(-1, 3)[codes]
    table = {".": found[:, 0], ",": found[:, 1], "gap": found[:, 2] == 1}
    return pd.DataFrame(table, index=cells.index)


def is_number(found: pd.DataFrame) -> pd.Series:
    return found["."].notna() | found[","].notna()


def _read(text: str) -> tuple[float, float, bool]:
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("–", "-")
    if text in _BOOLEANS or text.lstrip("+-") in ("inf", "infinity", "∞"):
        value = _BOOLEANS.get(text, -np.inf if text[0] == "-" else np.inf)
        return value, value, False
    if text[:1] + text[-1:] == "()":
        text = "-" + text[1:-1]
    parts = _DECORATED.fullmatch(_GROUPING_SPACE.sub("", text))
    if text in GAPS or parts is None or not re.match(r"[.,]?\d", parts[3]):
        return np.nan, np.nan, text in GAPS
    signs, digits = parts[1] + parts[2] + parts[5], parts[3]
    divisor = (-1 if signs == "-" else 1) * (100 if parts[4] == "%" else 1)
    point, comma = (
        float(digits.replace(group, "").replace(mark, ".")) / divisor
        if len(signs) < 2 and _FORMS[mark].fullmatch(digits)
        else np.nan
        for mark, group in (".,", ",.")
    )
    return point, comma, False
