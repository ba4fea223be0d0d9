import base64
import io
import re
import xml.dom.minidom

import numpy as np
import pandas as pd
import pytest

from tabtree._utils.escaping import for_csv
from tabtree.explain.page.figures import as_address
from tabtree.models.explanation import draw_importance
from tabtree.runs.experiment import Table, markdown_table
from tabtree.runs.tables.drawing import draw_table


@pytest.mark.parametrize("text", ["=1+1", "@x", "-2+3", "+1-5", "-a"])
def test_a_formula_is_marked_as_text(text):
    assert for_csv(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["-", "++", "-1.5e-3", "a=b", -2])
def test_other_cells_stay(cell):
    assert for_csv(cell) == cell


def test_markdown_cells_hold_no_markup_but_whole_bold():
    cells = ["<b>x</b>", "two\nlines", "*y*", "a|b", "[l](u)", "max_leaves", "p < 1", "**_m**"]
    assert [line.strip("| ") for line in markdown_table([[c] for c in cells]).splitlines()] == [
        *("&lt;b>x&lt;/b>", "-" * 14, "two lines", r"\*y\*", r"a\|b", r"[l\](u)"),
        *("max_leaves", "p < 1", r"**\_m**"),
    ]


def test_a_legend_shows_names_as_they_are():
    names = ["price_$ or cost_$", "_hidden"]
    cell = {"row": "r", "runs": 1, "mean": 1.0, "deviation": 0.0, "published": np.nan}
    figure = draw_table(Table("t", []), pd.DataFrame({"column": names, "metric": "r2", **cell}))
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.legends[0].get_texts()] == names


def test_a_control_character_leaves_svg_well_formed():
    tag = as_address(draw_importance(pd.Series({"net\x0bweight <&": 1.0})))
    svg = xml.dom.minidom.parseString(base64.b64decode(re.search('base64,([^"]+)', tag)[1]))
    assert "net weight <&" in [line.firstChild.data for line in svg.getElementsByTagName("text")]
