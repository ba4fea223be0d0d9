import os
from pathlib import Path

import pytest

from tabtree.cli.main import main
from tabtree.runs.config_files import default_workdir, parse_value, read_config
from tests.helpers import tabtree


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dofen/digit", "Did you mean 'dofen/digits'"),
        ("absent.py", "no config file"),
        ("dofen/tiny --config.sed=1", "Did you mean 'seed'"),
        ("dofen/tiny --config.epochs=1", "Did you mean 'model.epochs'"),
        ("dofen/tiny --config.model.epoch=1", "Did you mean 'model.epochs'"),
        ("dofen/tiny --config.modle.epochs=1", "Did you mean 'model'"),
        ("dofen/tiny --config.model.epochs=many", "'model.epochs' is 'many'"),
        ("dofen/tiny --config.model.epochs=0", "greater than or equal to 1"),
        ("dofen/tiny --config.model.learning_rate=nan", "finite"),
        ("dofen/tiny --config.model.n_heads=5", "must divide"),
        ("dofen/tiny --config.model=3", "group of settings"),
        ("dofen/tiny --config.seed.x=3", "not a group"),
        ("dofen/tiny --config.seed=-1", "'seed' is -1"),
        ("dofen/tiny --epochs 3", "--config.KEY=VALUE"),
        ("dofen/tiny --config.data.name=sklearn/win", "Did you mean 'sklearn/wine'"),
        ("dofen/tiny --config.data.protocol=scaffold", "The choices are: random"),
        ("dofen/magic_telescope", "clf_num/MagicTelescope.parquet"),
    ],
)
def test_a_mistake_gives_code_2_and_its_cause(arguments, message, capsys):
    assert main(["run", *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "does not define get_config"),
        ("def get_config():\n    return 1 / 0", "line 2: ZeroDivisionError"),
        ("def get_config(): return 3", "must return a ConfigDict"),
        ("def get_config(): return {'model_name': 'dofen', 'data': {}}", "'seed' is required"),
    ],
)
def test_a_broken_config_file_is_explained(source, message, capsys):
    Path("mine.py").write_text(source)
    assert main(["run", "mine.py"]) == 2
    assert message in capsys.readouterr().err


def test_overrides_reach_defaults_other_types_and_references():
    Path("mine.py").write_text("""
from ml_collections import ConfigDict
def get_config():
    config = ConfigDict({"seed": 0, "model": {"dropout": 0, "patience": 5}})
    config.data = ConfigDict({"split": config.get_ref("seed")})
    return config.lock()
""")
    texts = {"seed": "4", "model.dropout": "1e-1", "model.patience": "none", "model.scaling": "raw"}
    assert read_config("mine.py", {key: parse_value(text) for key, text in texts.items()}) == {
        "seed": 4,
        "data": {"split": 4},
        "model": {"dropout": 0.1, "patience": None, "scaling": "raw"},
    }


def test_a_config_file_may_build_on_the_dotted_keys_of_another():
    Path("mine.py").write_text("""
from tabtree.runs.experiment import config
def get_config():
    return config("lcn/tiny") | {"model.depth": 3, "data": {"split": 1}}
""")
    assert read_config("mine.py", {}) == read_config(
        "lcn/tiny", {"model.depth": 3, "data.split": 1}
    )


def test_only_overrides_that_matter_change_the_default_folder():
    assert default_workdir("dofen/tiny", {"tensorboard": True}) == Path("runs/dofen/tiny")
    assert default_workdir("dofen/tiny", {"seed": 1}) != default_workdir("dofen/tiny", {"seed": 2})


@pytest.mark.parametrize(
    ("what", "line"), [([], "dofen/digits"), (["models"], "dofen"), (["datasets"], "sklearn/iris")]
)
def test_list(what, line, capsys):
    assert main(["list", *what]) == 0
    assert line in capsys.readouterr().out.split()


@pytest.mark.slow
def test_compilations_are_kept_between_runs(tmp_path):
    environment = {**os.environ, "TABTREE_CACHE_DIR": str(tmp_path / "cache")}
    done = tabtree("run", "dofen/tiny", "--config.data.name=sklearn/diabetes", env=environment)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower()
    assert list((tmp_path / "cache/compiled").glob("*run_steps*"))
