"""What programs may rely on, as JSON. `python -m tests.released.surface NAME` records a release.

A recorded release is never rewritten.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import json
import re
import sys
import typing
from pathlib import Path

from tabtree.cli.main import make_parser
from tabtree.data.catalogue import entries, load_dataset
from tabtree.models.contract import baseline_names, find_model, model_names
from tabtree.models.trained import TrainedModel
from tabtree.runs.config import DataConfig, RunConfig
from tabtree.runs.config_files import config_paths, experiment_paths, read_config
from tabtree.settings import build

HERE = Path(__file__).parent
MODULES = ["tabtree", "tabtree.models.toolkit", "tabtree.runs.experiment"]
# Classes that a program meets only as results.
RESULTS = {
    "TrainedModel": TrainedModel,
    "Dataset": typing.get_type_hints(load_dataset)["return"],
    "Explanation": importlib.import_module("tabtree.models.explanation").Explanation,
}
OTHER_NAMES = [
    "tabtree.errors.InputError",
    "tabtree.errors.DivergenceError",
    "tabtree.data.catalogue.load_dataset",
    "tabtree.models.explanation.RowDetails",
    "tabtree.models.explanation.Section",
]


def plain(value):
    """As JSON would hold it. Of anything else, only that it is there."""
    return json.loads(json.dumps(value, default=lambda other: "(an object)"))


def parameters(function):
    """For each: its place if it may be positional, and its default."""
    found = {}
    for place, own in enumerate(inspect.signature(function).parameters.values()):
        is_flax_own = own.name in ("parent", "name") and own.default is not own.empty
        if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD) and not is_flax_own:
            found[own.name] = {"place": None if own.kind == own.KEYWORD_ONLY else place}
            if own.default is not own.empty:
                found[own.name]["default"] = plain(own.default)
    return found


def members(cls, documented):
    has_fields = dataclasses.is_dataclass(cls)
    fields = [field.name for field in dataclasses.fields(cls)] if has_fields else []
    found = {name: {} for name in fields if name in documented}
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        if owner.__module__.startswith("tabtree") and (name in documented or name == "__call__"):
            value = getattr(cls, name)
            found[name] = {"parameters": parameters(value)} if inspect.isroutine(value) else {}
    return found


def describe(value, documented):
    if not isinstance(value, type):
        return {"parameters": parameters(value)} if inspect.isfunction(value) else {}
    if issubclass(value, Exception):
        return {"bases": {base.__name__: {} for base in value.__mro__}}
    return {"parameters": parameters(value), "members": members(value, documented)}


def takes(config, key, word):
    for value in (word, [word]):
        with contextlib.suppress(ValueError):
            return bool(build(config, {key: value}))
    return False


def keys(config):
    """Each setting's default, and the words of a closed list that it takes."""
    hints = typing.get_type_hints(config)
    found = {}
    for field in dataclasses.fields(config):
        lists = re.findall(r"Literal\[.*?\]", str(hints[field.name]))
        words = re.findall(r"'(\w+)'", "".join(lists))
        found[field.name] = {"words": [word for word in words if takes(config, field.name, word)]}
        if field.default is not dataclasses.MISSING:
            found[field.name]["default"] = plain(field.default)
    return found


def flags(parser):
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            found |= {name: flags(command) for name, command in action.choices.items()}
            continue
        own = {"nargs": action.nargs, "required": action.required, "default": str(action.default)}
        own["choices"] = list(action.choices or ())
        found |= dict.fromkeys(action.option_strings or [action.dest], own)
    return found


def surface():
    pages = (HERE.parents[1] / "docs").glob("*.md")
    code = re.findall(r"`+([^`]+)`+", "".join(page.read_text("utf-8") for page in pages))
    documented = {name for name in re.findall(r"\w+", " ".join(code)) if name[0] != "_"}
    paths = list(OTHER_NAMES)
    for module in MODULES + [f"tabtree.models.{name}" for name in model_names()]:
        paths += [f"{module}.{name}" for name in importlib.import_module(module).__all__]
    names = {
        path: getattr(importlib.import_module(path.rpartition(".")[0]), path.rpartition(".")[2])
        for path in paths
    }
    models = {name: find_model(name).Config for name in model_names() + baseline_names()}
    return {
        "names": {path: describe(value, documented) for path, value in names.items()},
        "results": {name: members(cls, documented) for name, cls in RESULTS.items()},
        "commands": flags(make_parser()),
        "keys": {"run": keys(RunConfig), "data": keys(DataConfig)},
        "models": {name: keys(config) for name, config in models.items()},
        "configs": {name: plain(read_config(name, {})) for name in config_paths()},
        "experiments": {name: {} for name in experiment_paths()},
        "catalogue": {name: entry.task for name, entry in entries().items()},
    }


if __name__ == "__main__":
    lines = [
        f"{json.dumps(f'{part}/{name}')}: {json.dumps(value)}"
        for part, named in surface().items()
        for name, value in named.items()
    ]
    with (HERE / f"{sys.argv[1]}.json").open("x") as record:
        record.write("{\n" + ",\n".join(lines) + "\n}\n")
