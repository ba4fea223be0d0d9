"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 12%, 63kg, $56.7M and 2h 30min.

A cell is a number and a shape: the text around its digits, which `units` interprets. A column has
few shapes, so each is interpreted once, while Arrow reads the digits.
"""

import contextlib
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.data.columns import units
from tabtree.data.columns.cells import TEXT, TYPED, distinct, matches, sample, with_nulls

MARKS = (".", ",")
# In the place of a column's unit, these take a cell at its face value: whatever its unit, or if it
# is money, a percentage or a duration, as the model files of formats 1 and 2 do.
ANY_UNIT, UNCONVERTED = "any", "unconverted"

# Among numbers or dates these are missing values. Among categories, "NA" is like any other.
_MISSING = ["na", "n.a.", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", r"\n", "0000-00-00"]
_MISSING += [mark * length for mark in "?-–—.…:" for length in (1, 2, 3)]
MISSING_WORDS = pa.array(
    {"NaN", "NaT", *_MISSING, *map(str.upper, _MISSING), *map(str.title, _MISSING)}, TEXT
)
_RESPELLINGS = {
    "[−–]": "-",
    "(?i)^true$": "1",
    "(?i)^false$": "0",
    r"(?i)^([-+]?)(inf|infinity|∞)$": r"\1 1e999",
    r"^(\p{Sc}) *-$|^- *(\p{Sc})$": r"0\1\2",  # an accountant's zero
    r"(\d)[.,:]-+( \D*)?$": r"\1\2",  # 12,- is twelve and no cents
    r"^(\pL+)\.": r"\1 ",  # the point of Rs.500 is not the number's
}
_CELL = (
    r"(?s)^(?P<before>\D*?)"
    r"(?P<digits>(?:\d+(?:[.,]\d+|['’ ]\d{3})*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?)(?P<after>.*)$"
)
_JOINT = pa.scalar("\0", TEXT)  # between the two sides of a shape
# A number whose mark cannot be one that groups thousands. But 05.2022 may be a month.
_SHOWS_MARK = re.compile(
    r"(?!\d\d\.(?:19|20)\d\d$)[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*([.,])\d+(?:[eE][-+]?\d{1,3})?"
)


class Readings(NamedTuple):
    """A column of text, parsed in each of the forms that it may have.

    Attributes:
        values: By form (a decimal mark, or an order of day and month), float64 [rows]. NaN stands
            for a missing value, or for a cell that has no reading in this form.
        is_present: bool [rows]: which cells are not missing.
        unit: The unit of `values`.
        cell_units: All the units that the cells are written in.
    """

    values: dict[str, np.ndarray]
    is_present: np.ndarray
    unit: str = ""
    cell_units: frozenset[str] = frozenset({""})

    @property
    def in_any_form(self) -> np.ndarray:
        """float64 [rows]: a reading of each cell that has one."""
        return np.fmin.reduce(list(self.values.values()))

    def faults(self, form: str) -> np.ndarray:
        """Returns bool [rows]: the cells that cannot be read in this form."""
        return np.isnan(self.values[form]) & self.is_present

    def fitting_forms(self) -> list[str]:
        """Returns the forms in which every cell can be read."""
        return [form for form in self.values if not self.faults(form).any()]


def parse(text: pa.Array, unit: str | None = None) -> Readings:
    """Returns a column's numbers under either decimal mark, or under the only one that can fit.

    Args:
        text: The column's cells.
        unit: The unit to convert them to; by default, the one that most of them have. A cell whose
            unit cannot be converted has no reading.
    """
    if unit == "%":
        return parse_shapes(text, unit)
    plain = parse_plain(text) or parse_plain(with_nulls(text, MISSING_WORDS))
    return plain or parse_shapes(text, unit)


def parse_plain(text: pa.Array) -> Readings | None:
    """Returns what `parse` does if all cells are bare numbers that show their form, or None."""
    words = sample(text, 16).to_pylist()
    marks = {match[1] for match in map(_SHOWS_MARK.fullmatch, words) if match}
    with contextlib.suppress(pa.ArrowInvalid):
        if marks == {","} and not pc.match_substring(text, ".").true_count:
            values = np.asarray(pc.replace_substring(text, ",", ".").cast(pa.float64()))
        elif marks == {"."}:
            values = np.asarray(text.cast(pa.float64()))
        elif all(word.lstrip("-").isdecimal() for word in words):
            values = np.asarray(text.cast(pa.int64()), float)
        else:
            return None
        return Readings(dict.fromkeys(marks or MARKS, values), ~np.isnan(values))
    return None


def parse_shapes(text: pa.Array, unit: str | None = None) -> Readings:
    """Returns what `parse` does, for any cells and always under both decimal marks."""
    text = with_nulls(text, MISSING_WORDS)
    words, positions = distinct(text)
    words = pc.utf8_normalize(words, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        words = pc.replace_substring_regex(words, pattern, replacement)
    before, digits, after = pc.extract_regex(words, _CELL).flatten()
    outlines, shape_of_word = distinct(pc.binary_join_element_wise(before, after, _JOINT))
    shapes = [
        units.interpret(*outline.split(_JOINT.as_py(), 1)) if outline else units.Shape()
        for outline in outlines.to_pylist()
    ]

    n_cells: Counter[str] = Counter()
    for shape, count in zip(shapes, np.bincount(shape_of_word[positions]), strict=True):
        if not np.isnan(shape.factor):
            n_cells[shape.unit] += count
    commonest = max(n_cells, key=lambda name: (units.is_currency(name), n_cells[name]), default="")
    is_settled = unit is not None
    if unit is None or (unit == "" and units.is_currency(commonest)):
        unit = "s" if "s" in n_cells and commonest == "day" else commonest  # as pandas' durations
    ratios = np.array([_ratio(shape, unit, is_settled) for shape in shapes])
    factors = (ratios * [shape.factor for shape in shapes])[shape_of_word]
    offsets = (ratios * [shape.offset for shape in shapes])[shape_of_word]
    values = {mark: _read_digits(digits, mark) * factors + offsets for mark in MARKS}
    is_zero = matches(words, "0")  # which is the same in any unit
    values = {mark: np.where(is_zero, 0, read)[positions] for mark, read in values.items()}
    return Readings(values, np.asarray(text.is_valid()), unit, frozenset(n_cells))


def _ratio(shape: units.Shape, unit: str, is_settled: bool) -> float:
    """Returns what takes a cell to the column's unit, which training may have settled; or NaN."""
    if unit == UNCONVERTED and shape.unit not in ("", "%") and not units.is_currency(shape.unit):
        return units.ratio(shape.unit, "s")
    if unit in (ANY_UNIT, UNCONVERTED):
        return 1.0
    if not shape.unit and units.is_currency(unit):
        return 1.0
    # Beside 1.8m, 175 may be centimetres; and beside 1:02:10, 59:30 may be minutes. A later table
    # may leave out what training showed, but 12 could still be 12% or 1200%.
    is_bare = not shape.unit and abs(shape.factor) == 1 and unit != "%"
    if is_settled and (is_bare or {shape.unit, unit} == {"s", "h:mm"}):
        return 1.0
    return units.ratio(shape.unit, unit)


def _read_digits(digits: pa.Array, mark: str) -> np.ndarray:
    """Returns float64 [cells], with NaN where the marks are not where this form has them."""
    group = "[,'’ ]" if mark == "." else "[.'’ ]"
    digits = pc.replace_substring_regex(digits, rf"\.(\d+{TYPED})", rf"{mark}\1")
    grouped = rf"[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d{{3}}"  # India groups digits in twos
    is_valid = matches(digits, rf"({grouped}|\d*)(\{mark}\d*)?(e[-+]?\d+)?")
    plain = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), ",", ".")
    return np.asarray(pc.if_else(is_valid, plain, None).cast(pa.float64()))


def likely_mark(text: pa.Array, unit: str, shown: str | None, has_semicolons: bool) -> str | None:
    """Returns the decimal mark of a column whose every mark has three digits after it.

    Args:
        text: The column's cells, such as 1.234 or 1,234.
        unit: The column's unit.
        shown: The decimal mark that the table's other columns show, if they agree.
        has_semicolons: Whether those separate the file's fields, as they do beside decimal commas.

    Returns:
        The mark, or None if the column truly has two readings.
    """
    words = text.unique()
    has_commas = pc.match_substring(words, ",").true_count > 0
    # Whatever keeps the last zero of 2.440 as a decimal would also write 950 as 950.000.
    keeps_zeros = matches(words, r"\D*\d+[.,]\d\d0\D*").any()
    if keeps_zeros and matches(words, r"[^\d-]*[1-9]\d\d\D*").any():
        return "." if has_commas else ","
    if shown:
        return shown
    if has_commas:
        return "." if unit in ("$", "£", "¥", "₹") else None
    has_integers = matches(words, r"[^\d-]*[1-9]\d?\D*").any()
    is_doubtful = has_semicolons or units.is_currency(unit) or (keeps_zeros and has_integers)
    return None if is_doubtful else "."
