"""Recording an experiment's runs, its tables from those records, and adding a method to them."""

import dataclasses
import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tabtree.data.dataset import Dataset, Split
from tabtree.errors import InputError
from tabtree.runs.config_files import experiment_paths
from tabtree.runs.data_digest import data_digest
from tabtree.runs.folder import RunFolder
from tabtree.runs.run import run
from tabtree.runs.tables.forecast import PlannedRun, cost_table
from tabtree.runs.tables.records import read_records, records_path
from tabtree.runs.tables.reproduce import Reproduction, Request
from tests.helpers import ROOT
from tests.runs.experiments import in_this_process, planned, write_experiment

RECORDS = Path("records/mine.jsonl")
WINE = "CART | {'data.name': 'sklearn/wine'}"
SEARCH = "grid({'model.max_depth': [1, 3]})"
CELLS = (
    f"Cell('cancer', 'Stump', CART | {{'model.max_depth': 1}}, SPLITS[:2]), "
    f"Cell('cancer', 'Searched', CART, SPLITS[:2], {SEARCH}), "
    f"Cell('wine', 'Stump', {WINE} | {{'model.max_depth': 1}}, SPLITS[1:]), "
    f"Cell('wine', 'Searched', {WINE}, SPLITS[1:], {SEARCH}, measure=n_rows)"
)
OPTIONS = "figure=False"
RECORDED = [name for name, path in experiment_paths().items() if records_path(path).exists()]


def train_nothing(batches):
    pytest.fail(f"{batches[0][0].name} was left to train.")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("recording"))
        write_experiment(CELLS, OPTIONS)
        planned(record=True).run(in_this_process)
    return folder


@pytest.fixture
def recorded(recording, tmp_path, monkeypatch):
    """The experiment and its records, without the run folders."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(recording / "mine.py", tmp_path)
    shutil.copytree(recording / "records", "records")


@pytest.mark.usefixtures("recorded")
def test_the_tables_are_a_function_of_the_records(recording, monkeypatch):
    monkeypatch.setattr("tabtree.data.catalogue.require_known", lambda name: 1 / 0)
    assert planned(recorded=True).run(train_nothing).n_failures == 0
    for name in ("table.csv", "table.tex"):
        assert Path("out", name).read_text() == (recording / "out" / name).read_text()
    assert not Path("out/runs").exists()
    before = RECORDS.read_text()
    planned("again", record=True).run(train_nothing)
    assert RECORDS.read_text() == before


@pytest.mark.usefixtures("recorded")
def test_a_record_is_enough_to_run_it_again():
    records = read_records(RECORDS)
    assert len(records) == len(RECORDS.read_text().splitlines()) == 8
    record = next(iter(records.values()))
    assert record.settings.keys() >= {"seed", "model_name", "data.name", "model.scaling"}
    report = run(record.config(), Path("again"))
    assert (report["metrics"], report["data_digest"]) == (record.metrics, record.data_digest)


@pytest.mark.usefixtures("recorded")
def test_added_methods_alone_are_trained_on_the_recorded_splits():
    config = {"seed": 9, "model_name": "cart", "data": {"name": "x"}, "model": {"max_depth": 5}}
    Path("deep.py").write_text(f"def get_config(): return {config}")
    methods = ["deep.py", "sklearn.naive_bayes.GaussianNB"]
    summary = planned(recorded=True, add=methods).run(in_this_process)
    assert (summary.n_failures, summary.stale) == (0, ())
    runs = pd.read_csv("out/runs.csv")
    trained = runs.dropna(subset="folder")
    assert set(trained["column"]) == {"deep", "GaussianNB"}
    assert len(trained) == len(list(Path("out/runs").iterdir())) == 8
    splits = runs.groupby(["row", "column"])["split"].agg(tuple)
    assert (set(splits["cancer"]), set(splits["wine"])) == ({(0, 1)}, {(1, 2)})
    assert "GaussianNB" in summary.text.partition("Over 2 sets")[2]

    narrowed = planned(recorded=True, add=methods[:1], only=["wine", "stump"]).experiment
    assert [cell.column for cell in narrowed.tables[0].cells] == ["Stump", "deep"]


@pytest.mark.usefixtures("recorded")
def test_an_override_reaches_only_the_added_methods():
    request = {"recorded": True, "add": ["cart"], "only": ["wine"]}
    planned(**request, overrides={"model.max_depth": 4}).run(in_this_process)
    configs = [json.loads(path.read_text()) for path in Path("out").glob("runs/*/config.json")]
    assert [config["model"]["max_depth"] for config in configs] == [4, 4]


@pytest.mark.usefixtures("recorded")
def test_a_method_on_other_data_than_the_records_is_marked():
    lines = [json.loads(line) | {"data_digest": "0"} for line in RECORDS.read_text().splitlines()]
    RECORDS.write_text("\n".join(map(json.dumps, lines)))
    summary = planned(recorded=True, add=["cart"], only=["wine"]).run(in_this_process)
    assert "sklearn/wine differs from that of the records" in summary.stale[0]


@pytest.mark.usefixtures("recorded")
def test_what_has_no_record_is_said_to_have_none():
    new = "Cell('wine', 'New', CART | {'seed': 4}), Cell('iris', 'New', CART | {'seed': 5})"
    write_experiment(f"{CELLS}, {new}", OPTIONS)
    text = planned(recorded=True).run(train_nothing).text
    assert "not recorded" in text
    assert "iris" not in text
    assert "8 of the plan's 10 runs are recorded" in text


@pytest.mark.usefixtures("recorded")
def test_a_search_that_is_recorded_in_part_has_no_score():
    write_experiment(CELLS.replace(SEARCH, "grid({'model.max_depth': [1, 3, 5]})"), OPTIONS)
    assert planned(recorded=True).run(train_nothing).text.count("not recorded") == 2
    assert set(pd.read_csv("out/runs.csv")["column"]) == {"Stump"}


@pytest.mark.usefixtures("recorded")
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"add": ["cart"]}, "needs --recorded"),
        ({"recorded": True, "budget": "paper"}, "`cpu` budget"),
        ({"recorded": True, "overrides": {"seed": 1}}, "cannot be changed"),
        ({"recorded": True, "add": ["cart"], "overrides": {"data.split": 1}}, "recorded splits"),
        ({"recorded": True, "add": ["kart"]}, "Did you mean 'cart'"),
    ],
)
def test_mistakes_are_named(request_, message):
    with pytest.raises(InputError, match=message):
        planned(**request_)


def test_the_digest_follows_values_and_rows_but_no_names():
    def digest(inputs, targets=("a", "b", "a"), rows=(0, 1, 2)):
        dataset = Dataset(pd.DataFrame(inputs), np.array(targets), "classification", {})
        return data_digest(dataset, Split(*np.array(rows)[:, None]))

    table = {"x": [1, 2, 3], "c": pd.Categorical(["u", None, "v"])}
    assert digest(table) == digest({"X": [1.0, 2.0, 3.0], "C": ["0", None, "1"]}, (0, 1, 0))
    others = (
        digest(table | {"x": [1, 2, 4]}),
        digest(table, (0, 1, 1)),
        digest(table, rows=(1, 0, 2)),
    )
    assert len({digest(table), *others}) == 4


@pytest.mark.parametrize("name", RECORDED)
def test_the_results_pages_are_what_the_records_give(name, tmp_path, monkeypatch):
    monkeypatch.setattr("tabtree.runs.tables.report._save_figure", lambda *_, **__: None)
    reproduction = Reproduction.of(Request(name, recorded=True), tmp_path)
    summary = reproduction.run(train_nothing)
    script = runpy.run_path(str(ROOT / "scripts/results"))
    page = script["page_of"](name).read_text("utf-8")
    assert script["sections_of"](page)[name] == script["as_section"](summary.text, name)
    assert summary.n_failures == 0

    planned_runs = {
        job.name for plan in reproduction.plans for job in plan.jobs(reproduction.store)
    }
    assert read_records(reproduction.records_file).keys() <= planned_runs


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
@pytest.mark.filterwarnings("ignore:RDKit cannot read")  # a few of HIV's molecules
@pytest.mark.parametrize("name", RECORDED)
def test_the_cheapest_record_of_each_model_comes_out_again(name, tmp_path):
    records = read_records(records_path(experiment_paths()[name])).values()
    records = [record for record in records if not record.is_accelerated]
    by_model = {r.settings["model_name"]: r for r in sorted(records, key=lambda r: -r.seconds)}
    if not (cheap := {model: r for model, r in by_model.items() if r.seconds < 30}):
        pytest.skip("Every record of this experiment takes a CPU over 30 seconds.")
    for model, record in cheap.items():
        report = run(record.config(), tmp_path / model)
        assert report["data_digest"] == record.data_digest
        # Another CPU rounds differently, and a long training makes much of that.
        scores, expected = report["metrics"]["test"], record.metrics["test"]
        if not record.settings.get("model.keep_last"):
            assert scores["loss"] == pytest.approx(expected["loss"], rel=0.1), model
            continue
        # 100 epochs past the best, it can move the loss by a quarter. The first epochs still agree.
        curve = [line["train_loss"] for line in RunFolder(tmp_path / model).history()]
        assert curve[:10] == pytest.approx(record.history["train_loss"][:10], rel=0.01), model
        assert scores["accuracy"] == pytest.approx(expected["accuracy"], abs=0.05), model


@pytest.mark.parametrize(
    ("device", "where"),
    [("1 core of a CPU", ""), ("1 × a GPU", ", with 1 of the runs on an accelerator")],
)
def test_a_price_from_an_accelerators_records_says_so(device, where):
    record, *_ = read_records(records_path(experiment_paths()["treeg_walks"])).values()
    record = dataclasses.replace(record, seconds=30, device=device)
    to_run = PlannedRun("to run", SimpleNamespace(config=record.config()), is_decided=True)
    assert cost_table({"Accuracy": [to_run]}, [record])[1][-1] == f"about 30 seconds{where}"
