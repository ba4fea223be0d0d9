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
    """Returns the paths of the packaged configs, by names such as `dofen/digits`."""
    (folder,) = map(Path, importlib.import_module("tabtree.configs").__path__)
    paths = (path for path in folder.glob("*/*.py") if not path.name.startswith("_"))
    return {f"{path.parent.name}/{path.stem}": path for path in sorted(paths)}


def experiment_paths() -> dict[str, Path]:
    """Returns the paths of the packaged experiments, by names such as `dofen_tabular`."""
    (folder,) = map(Path, importlib.import_module("tabtree.experiments").__path__)
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def locate(kind: str, name: str, packaged: Mapping[str, Path]) -> Path:
    """Returns the path of a config or an experiment.

    Args:
        kind: "config" or "experiment", for messages.
        name: The path of a `.py` file, or a key of `packaged`.
        packaged: The paths of those that come with tabtree.
    """
    if name.endswith(".py"):
        if not Path(name).is_file():
            raise InputError(f"There is no {kind} file at {name}.")
        return Path(name)
    if name not in packaged:
        raise unknown(kind, name, packaged)
    return packaged[name]


def summary(path: Path) -> str:
    """Returns the first line of a Python file's docstring, without running the file."""
    return (ast.get_docstring(ast.parse(path.read_text("utf-8"))) or "").partition("\n")[0]


def read_config(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the nested settings of a config.

    Args:
        name: A packaged config's name, or the path of a `.py` file.
        overrides: Values that replace the file's, by dotted keys such as `model.epochs`.
    """
    from ml_collections import ConfigDict

    config = call_file(locate("config", name, config_paths()), "get_config")
    if not isinstance(config, ConfigDict | dict):
        raise InputError(f"get_config() of {name} must return a ConfigDict.")
    if isinstance(config, dict):  # its keys may be dotted, as an experiment's are
        nested: dict[str, Any] = {}
        for key, value in flatten(config).items():
            nested = with_value(nested, key, value)
        config = ConfigDict(nested)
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
    """Returns a copy of nested settings, in which one dotted key has a new value."""
    first, dot, rest = key.partition(".")
    group = values.get(first) or {}
    if dot and not isinstance(group, Mapping):
        raise InputError(f"Cannot set {key!r}: {first!r} is not a group of settings.")
    return {**values, first: with_value(group, rest, value) if dot else value}


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns settings with dotted keys: {"model": {"depth": 3}} becomes {"model.depth": 3}."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if key in ("data", "model") and isinstance(value, Mapping):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Returns nested settings, with each layer laid over those before. The seed starts as 0."""
    values: dict[str, Any] = {"seed": 0, "data": {}, "model": {}}
    for layer in layers:
        for key, value in flatten(layer).items():
            values = with_value(values, key, value)
    return values


def default_workdir(name: str, overrides: Mapping[str, Any]) -> Path:
    """Returns `runs/NAME`, with a digest of any overrides that can change the result."""
    stem = Path(name).stem if name.endswith(".py") else name
    changes = sorted((key, repr(overrides[key])) for key in overrides.keys() - OUTPUT_SETTINGS)
    digest = hashlib.sha256(repr(changes).encode()).hexdigest()[:8]
    return Path("runs") / (f"{stem}-{digest}" if changes else stem)


def parse_value(text: str) -> Any:
    """Returns the Python literal that a command-line value spells, or else the text itself."""
    words = {"none": None, "null": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def call_file(path: Path, function_name: str, *arguments: Any) -> Any:
    """Runs a user's Python file, calls one of its functions, and returns the result."""
    try:
        function = runpy.run_path(str(path)).get(function_name)
        if function is not None:
            return function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{path} failed{place}: {type(error).__name__}: {error}") from error
    raise InputError(f"{path} does not define {function_name}().")
