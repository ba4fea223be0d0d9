import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabtree.data.files import table_file
from tabtree.workflows import explaining

FIT = "fit t.csv --target y --model cart --holdout 0 --out m"
RINGS = ("c1ccccc1", "C1CC1", "c1ccncc1")


def direction_of(column):
    page = Path("explanation/index.html").read_text("utf-8")
    return re.search(rf"<td>{column}</td>.*?</td>\s*<td>(.*?)</td>", page, re.DOTALL)[1]


def test_a_sorted_file_is_sampled_from_end_to_end(command, monkeypatch):
    years = np.repeat([2023, 2024], 300)
    pd.DataFrame({"year": years, "y": 100.5 * (years - 2023)}).to_parquet("t.parquet")
    command(FIT.replace("csv", "parquet"), "--task regression")
    monkeypatch.setattr(table_file, "_CHUNK_CELLS", 100)
    monkeypatch.setattr(explaining, "_MAX_SAMPLE_ROWS", 120)
    command("explain m t.parquet --rows 599")
    assert direction_of("year").startswith("year &gt; 2023 raises the predicted y: 100")
    assert "Row 599: 100.5" in Path("explanation/index.html").read_text("utf-8")


def test_rare_categories_are_ranked_too(command):
    prices = {f"ward {n}": 100.5 + n for n in range(14)} | {"dear": 400.0, "cheap": 3.0}
    wards = pd.Series(np.repeat(list(prices), [20] * 14 + [3, 3]))
    pd.DataFrame({"ward": wards, "y": wards.map(prices)}).to_csv("t.csv", index=False)
    command(FIT)
    command("explain m t.csv --rows 0")
    assert "highest for dear (400), and lowest for cheap (3)" in direction_of("ward")

    command("explain m t.csv --rows 1")  # a page replaces a page, and nothing else
    Path("explanation/index.html").write_text("<!doctype html><h1>My site</h1>")
    command("explain m t.csv", code=2)
    assert "My site" in Path("explanation/index.html").read_text("utf-8")


def test_the_page_of_molecules_has_their_substructures_and_the_other_columns(command, monkeypatch):
    pytest.importorskip("rdkit")
    smiles = [ring + "C" * n + end for ring in RINGS for n in range(8) for end in ("O", "Cl")]
    kelvin = np.random.default_rng(0).uniform(270, 370, len(smiles)).round(1)
    targets = kelvin / 10 + 5 * np.char.endswith(smiles, "Cl")
    frame = pd.DataFrame({"structure": smiles, "kelvin": kelvin, "y": targets})
    frame.to_parquet("t.parquet")
    assert "structure, as Morgan" in command(FIT.replace("csv", "parquet")).out
    monkeypatch.setattr(table_file, "_CHUNK_CELLS", 60)
    predictions = pd.read_csv(io.StringIO(command("predict m t.parquet").out))["prediction"]
    np.testing.assert_allclose(predictions, targets, atol=1e-4)
    command("explain m t.parquet --rows 1")
    assert "raises the predicted y" in direction_of("kelvin")
    assert "its presence" in direction_of(r"[^<]*(?:O|Cl)[^<]* \(bit \d+\)")
