import importlib
import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn.metrics import f1_score

from tabtree import load
from tabtree.core.trained_model import TrainedModel
from tabtree.data.catalogue import entries, is_available, load_dataset
from tabtree.errors import InputError
from tabtree.runs.config import resolve
from tabtree.runs.config_files import call_file, experiment_paths, merge
from tabtree.runs.execution import local
from tabtree.runs.execution.local import share_out, share_out_idle_cores
from tabtree.runs.execution.workers import Resources
from tabtree.runs.experiment import grid, random_search
from tabtree.runs.parts import split_parts
from tabtree.runs.run import run as run_config
from tabtree.runs.tables.plan import Shard
from tabtree.runs.tables.reproduce import Reproduction, Request
from tests.helpers import slow_cases, tabtree
from tests.runs.experiments import in_this_process, planned, write_experiment


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reproduction(cells, options="", **request):
    write_experiment(cells, options)
    return planned(**request)


def reports():
    """By split, inner fold, depth and seed."""
    metrics = {}
    for folder in Path("out/runs").iterdir():
        config = json.loads((folder / "config.json").read_text())
        key = (
            config["data"]["split"],
            config["data"]["inner_fold"],
            config["model"]["max_depth"],
            config["seed"],
        )
        metrics[key] = json.loads((folder / "report.json").read_text())["metrics"]
    return metrics


def test_a_table_holds_the_mean_and_deviation_beside_the_published_figure():
    table, n_failures, _ = reproduction(
        "Cell('a', 'x', CART, SPLITS, published=(0.9, 0.01)), "
        "Cell('a', 'y', CART, SPLITS, metric='error'), "
        "Cell('a', 'z', CART, SPLITS, metric='n_rows', measure=n_rows)"
    ).run(in_this_process)
    scores = [metrics["test"]["accuracy"] for metrics in reports().values()]
    assert (len(scores), n_failures) == (3, 0)
    assert f"{np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f} (0.900 ± 0.010)" in table
    assert "--budget cpu" in table
    assert "- Fewer rows." in table
    assert table == Path("out/table.md").read_text()
    means = pd.read_csv("out/table.csv")["mean"]
    np.testing.assert_allclose(means, [np.mean(scores), 100 - 100 * np.mean(scores), 398])
    assert Path("out/scores.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("inner_folds", [0, 2])
def test_each_split_chooses_on_its_own_validation_rows(inner_folds):
    search = f"grid({{'model.max_depth': [1, 2, 4]}}), {inner_folds}"
    repeats = "grid({'data.split': range(3), 'seed': [5, 6]})"
    reproduction(f"Cell('a', 'x', CART, {repeats}, {search})").run(in_this_process)
    by_run, inner = reports(), list(range(inner_folds)) or [None]

    def validation(split, depth):
        means = pd.DataFrame([by_run[split, fold, depth, 5]["validation"] for fold in inner]).mean()
        return round(means["accuracy"], 9), -means["loss"]

    runs = pd.read_csv("out/runs.csv")
    assert len(runs) == 6
    assert runs["chosen"].nunique() > 1
    for run in runs.itertuples():
        best = max((1, 2, 4), key=partial(validation, run.split))
        assert json.loads(run.chosen) == {"model.max_depth": best}
        assert run.score == pytest.approx(
            by_run[run.split, None, best, run.seed]["test"]["accuracy"]
        )
    # Without inner folds, the best trial is itself the first seed's run.
    assert len(by_run) == (3 * (3 * 2 + 2) if inner_folds else 3 * (3 + 1))


def test_a_cell_is_searched_and_scored_by_a_scorer():
    search = "grid({'model.max_depth': [1, 3]})"
    wine = "CART | {'data.name': 'sklearn/wine'}"
    reproduction(f"Cell('a', 'x', {wine}, search={search}, metric='f1_macro')").run(in_this_process)
    (run,) = pd.read_csv("out/runs.csv").itertuples()
    dataset, model = (
        load_dataset("sklearn/wine"),
        load(Path("out", run.folder, "model.safetensors")),
    )
    rows = dataset.split(0).test
    expected = f1_score(
        dataset.targets[rows], model.predict(dataset.inputs.iloc[rows]), average="macro"
    )
    assert (run.score, model.config.max_depth) == (pytest.approx(expected), 3)

    table, n_failures, _ = reproduction(f"Cell('a', 'x', {wine}, metric='precision')").run(
        in_this_process
    )
    assert (n_failures, "multiclass" in table) == (1, True)
    with pytest.raises(InputError, match="Did you mean 'f1_macro'"):
        reproduction("Cell('a', 'x', CART, metric='f1_makro')")


def test_finished_runs_are_never_repeated_and_a_dry_run_changes_nothing():
    first = reproduction("Cell('a', 'x', CART, SPLITS[:2])")
    assert [line[0] for line in first.listing()] == ["to run"] * 2
    assert not Path("out").exists()
    first.run(in_this_process)

    same = "{'model_name': 'cart', 'data': {'name': CART['data.name']}, 'model.max_depth': None}"
    longer, started = reproduction(f"Cell('a', 'x', {same}, SPLITS)"), []
    assert [line[0] for line in longer.listing()] == ["finished", "finished", "to run"]
    longer.run(lambda batches: started.extend(*batches) or in_this_process(batches))
    assert [job.config.data.split for job in started] == [2]


def test_failures_and_absences_are_listed_and_stop_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    table, n_failures, _ = reproduction(
        "Cell('a', 'bug', CART | {'seed': 1}, measure=broken), "
        "Cell('a', 'label', CART, [{}, {'data.label': 0}]), "
        "Cell('a', 'library', CART | {'model_name': 'xgboost'}), "
        "Cell('b', 'label', CART | {'data.name': 'cc18/car'}, published=0.5)",
        "mean=True",
    ).run(in_this_process)
    assert n_failures == 2
    for text in (
        "| failed ",
        "[1 of 2 runs]",
        "| not installed ",
        "absent (0.500)",
        "**Mean of 1**",
        "Data sets: `cc18/car`.",
        "ZeroDivisionError",
        "has no label 0",
    ):
        assert text in table
    assert "in broken" in next(Path("out/runs").glob("*.error.txt")).read_text()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("Cell('a', 'x', CART, search=[{}, {'model.max_dept': 1}])", "at 'a', 'x'.*max_depth"),
        ("Cell('a', 'x', CART), Cell('a', 'x', CART)", "more than one cell"),
        ("Cell('a', 'x', CART, [])", "'repeats' is empty"),
        ("Cell('a', 'x', CART, [{}, {}])", "the same run"),
        ("Cell('a', 'x', CART, search=grid({'data.split': [0, 1]}))", "only 'model"),
        ("Cell('a', 'x', CART, search=grid({'seed': [0, 1]}))", "only 'model"),
        ("Cell('a', 'x', CART | {'data.name': 'sklearn/win'})", "sklearn/wine"),
        ("Cell('a', 'x', CART, metric='acuracy')", "accuracy"),
        ("Cell('a', 'x', CART, grid({'seed': '12'}))", "line .*a list of values"),
        ("", "needs tables"),
    ],
)
def test_mistakes_are_named(cells, message):
    with pytest.raises(InputError, match=message):
        reproduction(cells).run(in_this_process)


def test_searches():
    assert grid({"a": [1, 2], "b": [3]}) == [{"a": 1, "b": 3}, {"a": 2, "b": 3}]
    space = {"a": loguniform(0.01, 1), "b": [(1, 2), (3,)]}
    draws = random_search(space, 20)
    assert draws == random_search(space, 20) != random_search(space, 20, seed=1)
    assert all(0.01 <= draw["a"] <= 1 and draw["b"] in space["b"] for draw in draws)
    json.dumps(draws)


def test_how_the_machine_is_shared_out(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    assert share_out("gpu", ["2", "5"], None) == [Resources("2", (0, 2)), Resources("5", (1, 3))]
    assert share_out("gpu", ["0"], None) == share_out("tpu", list("01"), 2) == [Resources()]
    shared = [(share.gpu, share.n_sharing) for share in share_out("gpu", ["2", "5"], 3)]
    assert shared == [("2", 2), ("5", 1), ("2", 2)]
    assert share_out("cpu", ["0"], None) == [Resources(None, (core,)) for core in range(4)]
    assert share_out("cpu", ["0"], 5) == [Resources()] * 5
    monkeypatch.delattr("os.sched_getaffinity")  # as on macOS and Windows
    assert share_out("cpu", ["0"], None) == [Resources()] * 4
    assert share_out("gpu", list("0123"), 2) == [Resources("0,2"), Resources("1,3")]


MLP = "{'model_name': 'mlp', 'data.name': 'sklearn/wine'}"
MIXED = (
    f"Cell('Wine', 'MLP', {MLP}, SPLITS, grid({{'model.epochs': [5, 9]}})), "
    f"Cell('Wine', 'Wide MLP', {MLP} | {{'model.widths': [512]}}), "
    "Cell('Wine', 'CART', CART | {'data.name': 'sklearn/wine'}), "
    "Cell('Cancer', 'CART', CART, SPLITS)"
)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["WINE"], ["Wine MLP", "Wine Wide MLP", "Wine CART"]),
        (["mlp"], ["Wine MLP"]),
        (["ml"], ["Wine MLP", "Wine Wide MLP"]),
        (["breast"], ["Cancer CART"]),
        (["cart", "wine"], ["Wine CART"]),
        (["cart", "wide", "wine"], ["Wine Wide MLP", "Wine CART"]),
    ],
)
def test_only_some_data_sets_or_methods(texts, expected):
    write_experiment(MIXED)
    (table,) = planned(only=texts).experiment.tables
    assert [f"{cell.row} {cell.column}" for cell in table.cells] == expected


def test_an_override_reaches_the_models_that_have_it_and_is_stated():
    write_experiment(MIXED)
    overrides = {"model.epochs": 2, "data.split": 7}
    overridden = planned(overrides=overrides)
    configs = [
        job.config for one in overridden.plans for job in one.final_jobs(one.first_candidate)
    ]
    assert [getattr(config.model, "epochs", None) for config in configs] == [2, 2, None, None]
    assert {config.data.split for config in configs} == {7}
    assert "--config.model.epochs=2" in overridden.heading
    assert "`model.epochs=2`" in overridden.experiment.departures[0]
    for narrowing, message in (
        ({"overrides": {"model.epoch": 2}}, "Did you mean 'model.epochs'"),
        ({"only": ["iris"]}, "matches none of: Wine, MLP"),
        ({"only": ["cancer", "mlp"]}, "at once"),
    ):
        with pytest.raises(InputError, match=message):
            planned(**narrowing)


def test_a_dry_run_prices_only_runs_like_finished_ones():
    reproduction("Cell('a', 'x', CART, SPLITS[:1])").run(in_this_process)
    (path,) = Path("out/runs").glob("*/report.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"seconds": {"fit": 600}}))
    absent = "Cell('b', 'x', CART | {'data.name': 'cc18/car'})"
    header, line = reproduction(f"Cell('a', 'x', CART, SPLITS), {absent}").counts()
    assert header[:6] == ["table", "runs", "finished", "stale", "to run", "absent"]
    assert line == ["Scores", "4", "1", "0", "2", "1", "about 20 minutes"]
    deeper = "Cell('a', 'y', CART | {'model.max_depth': 9}, SPLITS)"
    forest = "Cell('a', 'z', CART | {'model_name': 'dndf'})"  # whose settings hold a dict
    assert reproduction(forest).counts()[1][-1] == "unknown"
    assert reproduction(deeper).counts()[1][-1] == "unknown"
    both = reproduction(f"Cell('a', 'x', CART, SPLITS), {deeper}").counts()
    assert both[1][-1] == "about 20 minutes, and unknown for 3 of the runs"


def test_shards_share_out_every_run_once_and_merge_by_copying():
    search = "grid({'model.max_depth': [1, 2]})"
    write_experiment(
        f"Cell('a', 'x', CART, grid({{'seed': range(4)}})), Cell('a', 'y', CART, SPLITS, {search})"
    )
    names = []
    for number in (1, 2, 3):
        summary = planned(f"part{number}", shard=Shard(number, 3)).run(in_this_process)
        assert summary.n_failures == 0
        names += [path.name for path in Path(f"part{number}/runs").iterdir()]
        shutil.copytree(f"part{number}/runs", "out/runs", dirs_exist_ok=True)
    assert len(names) == len(set(names)) == 4 + 3 * 2
    planned().run(lambda batches: pytest.fail("A run was left to train."))
    assert pd.read_csv("out/table.csv")["runs"].tolist() == [4, 3]


def test_a_work_folder_with_other_files_is_refused():
    Path("out").mkdir()
    Path("out/table.csv").write_text("precious")
    with pytest.raises(InputError, match="not from a sweep"):
        reproduction("Cell('a', 'x', CART)").run(in_this_process)
    assert [path.read_text() for path in Path("out").iterdir()] == ["precious"]


def test_beside_a_gpu_the_cpu_only_baselines_get_the_idle_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    assert share_out_idle_cores(1) == [Resources(None, (core,), True) for core in (1, 2)]
    assert share_out_idle_cores(3) == []

    class FakeWorker:
        def __init__(self, resources, prepare):
            self.resources = resources

        def start(self, work):
            self.jobs = work.args[0]
            handed_out.extend((job.config.model_name, self.resources.cpu_only) for job in self.jobs)
            return object()

        def collect(self):
            return [job.name for job in self.jobs]

    handed_out = []
    monkeypatch.setattr(local, "find_devices", lambda: ("gpu", ["0"]))
    monkeypatch.setattr(local, "Worker", FakeWorker)
    monkeypatch.setattr(local, "wait", list)
    plans = reproduction(f"Cell('a', 'x', CART, SPLITS), Cell('a', 'y', {MLP}, SPLITS)").plans
    batches = [
        [job for plan in part for job in plan.final_jobs({})] for part in (plans[:3], plans[3:])
    ]
    assert len(set(local.Pool(None, None, print)(batches))) == 6
    assert set(handed_out) == {("cart", True), ("mlp", False)}


@pytest.mark.slow
def test_the_command_outlives_a_worker_that_dies():
    write_experiment(
        "Cell('a', 'y', CART | {'seed': 1}, measure=fatal), Cell('a', 'x', CART, SPLITS)"
    )
    done = tabtree("reproduce", "mine.py", "--workers", "1")
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert "ended with the code 7" in done.stdout
    assert done.stdout == Path("runs/mine/cpu/table.md").read_text()
    assert pd.read_csv("runs/mine/cpu/table.csv")["runs"].tolist() == [0, 3]


@pytest.mark.parametrize("name", experiment_paths())
@pytest.mark.parametrize("budget", ["quick", "cpu", pytest.param("paper", marks=pytest.mark.slow)])
def test_every_experiment_has_a_valid_plan(name, budget):
    reproduction = Reproduction.of(Request(name, budget), Path("out"))
    assert reproduction.experiment.departures or reproduction.experiment.notes
    sets = [entries()[plan.data_name] for plan in reproduction.plans]
    if budget == "quick":
        assert not any(entry.files for entry in sets)


@pytest.mark.slow
@pytest.mark.parametrize("name", experiment_paths())
def test_a_budget_cuts_the_number_of_runs_and_never_a_run(name):
    def possible_runs(budget):
        """Without the seeds and splits, of which `cpu` may also have fewer."""
        return {
            (
                config.model_name,
                repr(config.model),
                config.data.max_train_rows,
                config.data.protocol,
            )
            for table in call_file(experiment_paths()[name], "get_experiment", budget).tables
            for cell in table.cells
            for candidate in cell.search or [{}]
            for config in [resolve(merge(cell.settings, candidate, cell.repeats[0]))]
        }

    assert possible_runs("cpu") <= possible_runs("paper")


@pytest.mark.slow
@pytest.mark.parametrize("name", experiment_paths())
def test_every_experiment_runs_quickly(name):
    done = tabtree("reproduce", name, "--budget", "quick", "--workdir", "out")
    assert done.returncode == 0, done.stderr
    cells = pd.read_csv("out/table.csv")
    assert (cells["runs"] == cells["planned"]).all()
    assert list(Path("out").glob("*.png"))


def test_the_benchmarks_repeats_follow_its_test_sizes(real_data):
    from tabtree.experiments.dofen_tabular import n_repeats

    for name, entry in entries().items():
        if name.startswith("tabular_benchmark/") and is_available(entry):
            n_test = len(load_dataset(name).split(0).test)
            expected = 1 if n_test > 6000 else 2 if n_test > 3000 else 3 if n_test > 1000 else 5
            assert n_repeats(*name.split("/")[1:]) == expected, name


@pytest.mark.parametrize("name", ["LCN", "SBN", *slow_cases("Grove")])
def test_a_run_of_an_estimators_defaults_is_that_estimator(name):
    from tabtree.experiments import _defaults

    rows = {"data.name": "sklearn/breast_cancer", "model.epochs": 2}
    config = resolve(merge(getattr(_defaults, name.upper()), rows))
    run_config(config, Path("out"))
    dataset = load_dataset("sklearn/breast_cancer")
    _, train, validation, _ = split_parts(dataset, config.data)
    held_out = {"X_val": validation.inputs, "y_val": validation.targets} if validation else {}
    classifier = getattr(importlib.import_module("tabtree"), f"{name}Classifier")
    estimator = classifier(epochs=2, random_state=0).fit(*train[:2], **held_out)
    predicted = TrainedModel.load("out/model.safetensors").predict_proba(dataset.inputs)
    np.testing.assert_allclose(predicted, estimator.predict_proba(dataset.inputs), atol=1e-6)
