"""From a fit to a decision: honest splits, scores, intervals, attributions and the page."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tabtree
from tabtree.estimators import base
from tabtree.workflows import scoring
from tabtree.workflows.comparison.trial_process import TrialProcess
from tests.helpers import slow_cases

SMALL = "--set n_trees=16 --set n_forests=2 --set depth=2 --set n_bags=2 --set epochs=15"
GENERATOR = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=400).strftime("%d.%m.%Y"),
        "patient": GENERATOR.integers(40, size=400),
        "dose": GENERATOR.integers(1000, size=400),
        "town": GENERATOR.choice(["Ayr", "<b>Ely</b>"], 400),
        "count": GENERATOR.integers(1, 4, size=400),
    }
).sample(frac=1, random_state=0)
TABLE["cost"] = (TABLE["dose"] + GENERATOR.normal(0, 30, 400)).round(2)
TABLE["ill"] = np.where(TABLE["cost"] > 600, "yes", "no")


@pytest.fixture(autouse=True)
def table(in_a_scratch_folder):
    TABLE.to_csv("t.csv", index=False)


def scores_in(printed):
    header, line = printed.out.split(":\n")[-1].splitlines()[:2]
    return dict(zip(header.split(), map(float, line.split()[1:]), strict=True))


@pytest.mark.parametrize("flag", ["--group patient", "--order-by day"])
def test_what_only_a_leak_could_learn_is_not_scored_as_learned(command, flag):
    # Each patient, or each ten days, has its own label. A twin of that column is a feature.
    key = TABLE["patient"] if "group" in flag else pd.Series(TABLE.index // 10, TABLE.index)
    labels = np.random.default_rng(1).permutation(40) % 2
    TABLE[["day", "patient"]].assign(twin=key, y=labels[key]).to_csv("t.csv", index=False)
    start = "fit t.csv --target y --model cart --out m"
    assert scores_in(command(start))["accuracy"] > 0.85
    honest = command(start, flag)
    assert scores_in(honest)["accuracy"] < 0.8
    assert "no better than the baseline's" in honest.err
    assert ("patient" in tabtree.load("m").input_names) == ("group" not in flag)


@pytest.mark.parametrize("flag", ["--group patient", "--order-by day", "--holdout 0.5"])
def test_the_saved_model_has_learned_every_row_and_class(command, flag):
    is_last = TABLE.index >= 395
    labels = np.where(is_last, "new", "patient " + TABLE["patient"].astype(str))
    table = TABLE[["day", "patient"]].assign(twin=TABLE["patient"].mask(is_last, 40), y=labels)
    table.to_csv("t.csv", index=False)
    printed = command("fit t.csv --target y --model cart --out m", flag)
    assert "fitted on all 400 rows" in printed.err
    assert command("predict m t.csv").out.splitlines()[1:] == list(labels)


def test_a_large_group_stays_in_the_scored_fit(command):
    TABLE.assign(patient=TABLE["patient"].clip(upper=8)).to_csv("t.csv", index=False)
    for seed in range(3):
        printed = command(
            f"fit t.csv --target ill --group patient --model cart --out m --seed {seed}"
        )
        assert 70 < int(re.search(r"On (\d+) held-out", printed.out)[1]) < 90


@pytest.mark.parametrize(("min_rows", "n_fits", "n_scored"), [(400, 1, 400), (401, 2, 80)])
def test_noise_scores_as_noise_out_of_fold_or_by_a_second_fit(
    command, monkeypatch, min_rows, n_fits, n_scored
):
    fits, fit_model = [], base.fit_model
    monkeypatch.setattr(base, "fit_model", lambda *a, **k: fits.append(a) or fit_model(*a, **k))
    monkeypatch.setattr(scoring, "MIN_OUT_OF_FOLD_ROWS", min_rows)
    noise = np.random.default_rng(0).normal(size=(400, 31))
    pd.DataFrame(noise).add_prefix("c").to_csv("t.csv", index=False)
    overfitting = "--set n_bags=2 --set epochs=10 --set restore_best=false --set dropconnect=0"
    printed = command("fit t.csv --target c0 --model lcn --set depth=4 --out m", overfitting)
    assert (len(fits), f"On {n_scored} held-out rows" in printed.out) == (n_fits, True)
    assert tabtree.load("m").score(noise[:, 1:], noise[:, 0]) > 0 > scores_in(printed)["r2"]
    assert "no better than the baseline's" in printed.err


@pytest.mark.parametrize("flag", ["--group", "--order-by"])
def test_two_groups_or_moments_are_enough_to_score(command, flag):
    TABLE.assign(patient=TABLE.index // 300).to_csv("t.csv", index=False)
    model = "--model gbdt --set restore_best=true --set n_rounds=8"
    assert (
        "On 100 held-out" in command("fit t.csv --target ill --out m", flag, "patient", model).out
    )


def test_fit_replaces_a_model_file_and_no_other(command):
    Path("other.csv").write_text("a,b\n1,2\n")
    start = "fit t.csv --target ill --model cart --holdout 0 --out"
    command(start, "m")
    command(start, "m")
    assert "not a tabtree model file" in command(start, "other.csv", code=2).err
    assert Path("other.csv").read_text() == "a,b\n1,2\n"


def test_a_test_file_is_scored_as_scikit_learn_would_with_its_weights(command):
    train, test = TABLE[:300], TABLE[300:].iloc[:, ::-1]
    train.to_csv("t.csv", index=False)
    test.assign(ill=[None, *test["ill"][1:]]).to_csv("new.csv", sep=";", index=False)
    flags = "--weight count --ignore cost --model random_forest --test new.csv --out m"
    printed = command("fit t.csv --target ill", flags)
    assert "On 99 rows of new.csv" in printed.out
    assert "no better" not in printed.err
    probabilities = pd.read_csv(io.StringIO(command("predict m new.csv --proba").out))["proba_yes"][
        1:
    ]
    truth, weights = test["ill"][1:] == "yes", {"sample_weight": test["count"][1:]}
    assert scores_in(printed) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, probabilities > 0.5, **weights),
            "log_loss": metrics.log_loss(truth, probabilities, **weights),
            "auc": metrics.roc_auc_score(truth, probabilities, **weights),
            "average_precision": metrics.average_precision_score(truth, probabilities, **weights),
            "f1": metrics.f1_score(truth, probabilities > 0.5, **weights),
        },
        abs=1e-4,
    )


@pytest.mark.parametrize("model", ["--model cart", *slow_cases(SMALL)])
def test_intervals_and_attributions_are_written_beside_the_prediction(command, model):
    command("fit t.csv --target cost --ignore ill day --out m", model)
    rows = TABLE[:80].reset_index(drop=True)  # each row's attributions take many predictions
    rows.to_csv("u.csv", index=False)
    written = pd.read_csv(io.StringIO(command("predict m u.csv --interval 0.9 --attributions").out))
    parts = [f"attribution_{name}" for name in ("patient", "dose", "town", "count")]
    assert list(written) == ["prediction", "lower", "upper", "base_value", *parts]
    np.testing.assert_allclose(written.iloc[:, 3:].sum(axis=1), written["prediction"], atol=0.01)
    assert written["attribution_dose"].corr(rows["dose"]) > 0.95
    assert rows["cost"].between(written["lower"], written["upper"]).mean() > 0.85


@pytest.mark.slow
def test_several_targets_with_missing_values(command):
    table = TABLE.assign(cost=TABLE["cost"].mask(TABLE["count"] == 1), late=TABLE["count"] // 3)
    table.drop(columns="day").to_csv("t.csv", index=False)
    assert scores_in(command("fit t.csv --target cost late --out m", SMALL))["r2"] > 0.8
    header = command("predict m t.csv --interval 0.8").out.splitlines()[0]
    assert header == "prediction_cost,prediction_late,lower_cost,upper_cost,lower_late,upper_late"
    assert (
        scores_in(command("fit t.csv --target ill late --out m --test t.csv", SMALL))["auc"] > 0.95
    )
    assert command("predict m t.csv --proba").out.startswith("prediction,proba_ill,proba_late\n")
    command("explain m t.csv")
    assert "probability of late" in Path("explanation/index.html").read_text()


def test_a_comparison_resumes_and_writes_every_score(command, monkeypatch):
    start = "compare t.csv --target ill --ignore cost --group patient --folds 2 --workdir w"
    command(start, "--models cart")
    first, attempt, tried = pd.read_csv("w/table.csv", index_col="model"), TrialProcess.attempt, []
    monkeypatch.setattr(
        TrialProcess, "attempt", lambda *args: tried.append(args[1]) or attempt(*args)
    )
    command(start, "--models cart gbdt")
    table = pd.read_csv("w/table.csv", index_col="model")
    assert tried == ["gbdt"] * 2
    assert list(table.index) == ["gbdt", "cart"]
    scores = ["accuracy", "auc", "average_precision", "f1", "log_loss", "fit_seconds"]
    pd.testing.assert_series_equal(table.loc["cart", scores], first.loc["cart", scores])
    assert "other rows, columns, folds" in command(start, "--seed 1", code=2).err


@pytest.mark.parametrize("model", ["lcn --set epochs=3", *slow_cases("treeg --set n_rounds=3")])
def test_molecules_by_scaffold_from_the_file_to_the_page(command, model):
    pytest.importorskip("rdkit")
    rings = ["C1" + "C" * n + "1" for n in range(2, 12)]
    smiles = [ring + end for ring in rings for end in ("N", "O", "CCl", "CN", "CO", "Cl")]
    pd.DataFrame({"s": [*smiles, "C1"], "y": ["Cl" in text for text in smiles] + [True]}).to_csv(
        "t.csv", index=False
    )
    printed = command("fit t.csv --target y --smiles s --scaffold --out m --model", model)
    assert "10 scaffolds" in printed.out
    assert "On 12 held-out rows, of groups" in printed.out
    lines = command("predict m t.csv").out.splitlines()
    assert (len(lines), lines[-1]) == (62, '""')
    command("explain m t.csv --rows 2")
    page = re.sub(r'src="[^"]*"', "", Path("explanation/index.html").read_text())
    assert "Molecule 2" in page
    assert not re.search(r"\bx\d+\b", page)


def test_the_page_in_a_browser(command):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    command("fit t.csv --target ill --ignore cost --out m", SMALL)
    command("explain m t.csv --rows 0")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page(
            offline=True, viewport={"width": 420, "height": 800}
        )
        page.goto(Path("explanation/index.html").resolve().as_uri())
        assert page.locator("h2").first.inner_text() == "Which columns matter"
        cut = re.search(
            r"dose > (\d+) raises the probability of yes", page.locator("tr").nth(1).inner_text()
        )
        assert 520 < int(cut[1]) < 680
        assert "<b>Ely</b>" in page.locator("table").inner_text()
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target ill --group patient --order-by day", "only one of"),
        ("--target ill --order-by town", "needs numbers or dates"),
        ("--target ill --weight town", "'town'"),
        ("--target ill --group ill", "given twice"),
        ("--target ill --scaffold", "--smiles"),
        ("--target ill --test absent.csv", "absent.csv"),
        ("--target cost dose --task classification", "0 or 1"),
        ("--target cost dose --model sbn", "does not do multioutput"),
    ],
)
def test_mistakes_are_named(command, flags, cause):
    assert cause in command("fit t.csv --out m", flags, code=2).err
