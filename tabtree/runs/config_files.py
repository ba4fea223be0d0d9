"""Finding a config file, and applying overrides to it. `ConfigDict` goes no further than here."""

import ast
import hashlib
import importlib
import runpy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabtree.errors import InputError, unknown

OUTPUT_SETTINGS = frozenset({"tensorboard", "checkpoint_seconds"})  # these never change a result


def config_paths() -> dict[str, Path]:
    """The packaged configs, by names such as `dofen/digits`."""
    (folder,) = map(Path, importlib.import_module("tabtree.configs").__path__)
    paths = (path for path in folder.glob("*/*.py") if not path.name.startswith("_"))
    return {f"{path.parent.name}/{path.stem}": path for path in sorted(paths)}


def experiment_paths() -> dict[str, Path]:
    (folder,) = map(Path, importlib.import_module("tabtree.experiments").__path__)
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def locate(kind: str, name: str, packaged: Mapping[str, Path]) -> Path:
    """A .py file by its path, or a packaged one by its name."""
    if name.endswith(".py"):
        if not Path(name).is_file():
            raise InputError(f"There is no {kind} file at {name}.")
        return Path(name)
    if name not in packaged:
        raise unknown(kind, name, packaged)
    return packaged[name]


def summary(path: Path) -> str:
    """The first line of a Python file's docstring, read without running the file."""
    return (ast.get_docstring(ast.parse(path.read_text("utf-8"))) or "").partition("\n")[0]


def read_config(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a packaged config or of a .py file, with dotted keys overridden."""
    from ml_collections import ConfigDict

    config = call_file(locate("config", name, config_paths()), "get_config")
    if not isinstance(config, ConfigDict | dict):
        raise InputError(f"get_config() of {name} must return a ConfigDict.")
    config = ConfigDict(config) if isinstance(config, dict) else config
    # Overriding the ConfigDict itself keeps its field references alive. Its own type and lock
    # checks are off: `Config` knows every setting, also those that the file leaves out.
    config.unlock()
    with config.ignore_type():
        for key, value in overrides.items():
            *groups, last = key.split(".")
            group = config
            for part in groups:
                if part not in group:
                    group[part] = ConfigDict(type_safe=False)
                group = group[part]
                if not isinstance(group, ConfigDict):
                    raise InputError(f"Cannot set {key!r}: {part!r} is not a group of settings.")
            group[last] = value
    return config.to_dict()


def with_value(values: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    """A copy of nested settings, with one dotted key set."""
    first, dot, rest = key.partition(".")
    group = values.get(first) or {}
    if dot and not isinstance(group, Mapping):
        raise InputError(f"Cannot set {key!r}: {first!r} is not a group of settings.")
    return {**values, first: with_value(group, rest, value) if dot else value}


def default_workdir(name: str, overrides: Mapping[str, Any]) -> Path:
    """`runs/<config>`, with a digest of any overrides that can change the result."""
    stem = Path(name).stem if name.endswith(".py") else name
    decisive = sorted((key, repr(overrides[key])) for key in overrides.keys() - OUTPUT_SETTINGS)
    digest = hashlib.sha256(repr(decisive).encode()).hexdigest()[:8]
    return Path("runs") / (f"{stem}-{digest}" if decisive else stem)


def parse_value(text: str) -> Any:
    """A command-line value as the Python literal that it spells, or else as text."""
    words = {"none": None, "null": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def call_file(path: Path, function: str, *arguments: Any) -> Any:
    """Runs a user's Python file, and then one of its functions."""
    try:
        found = runpy.run_path(str(path)).get(function)
        if found is not None:
            return found(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{path} failed{place}: {type(error).__name__}: {error}") from error
    raise InputError(f"{path} does not define {function}().")
