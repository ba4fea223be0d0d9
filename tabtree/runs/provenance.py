"""Which code and which of the user's files a score depends on, so that a stale one is noticed."""

import functools
import hashlib
import inspect
import json
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import tabtree
from tabtree._utils.names import is_dotted
from tabtree._utils.settings import texts_in
from tabtree.core.contract import baseline_names, model_names
from tabtree.data import catalogue
from tabtree.errors import listing
from tabtree.runs.config import RunConfig
from tabtree.runs.imports import SourceFile, modules_behind, package_of, parse


class Source(TypedDict):
    """Holds what a run's `source.json` does: a digest of each module and data file, and of all."""

    digest: str
    files: dict[str, str]
    version: NotRequired[str]  # of tabtree; 0.1.0 did not note it


class Staleness(NamedTuple):
    """Says why a run folder's work may not be what today's code would give.

    Attributes:
        cause: The cause, as a clause.
        is_edit: Whether a file was edited. If not, another release of tabtree did the work.
    """

    cause: str
    is_edit: bool


def source_of(config: RunConfig) -> Source:
    """Returns the digests of the code and the user's files that a run would use now."""
    files = {name: module.digest for name, module in _modules(config).items()}
    files |= {name: _path_digest(path) for name, path in _user_files(config)}
    files = dict(sorted(files.items()))
    return {"digest": _digest(files), "files": files, "version": tabtree.__version__}


def staleness(saved: Source | None, current: Source) -> Staleness | None:
    """Compares the source that a run started with to today's. Returns None if they are the same."""
    if saved is None:
        return Staleness("an earlier release of tabtree made it, and recorded no source", False)
    old, new = saved["files"], current["files"]
    edited = [name for name in new if name in old and old[name] != new[name]]
    if saved.get("version") == current["version"]:
        edited = edited or sorted(old.keys() ^ new.keys())
    else:  # all of tabtree's own modules differ, and that is no edit of the user's
        edited = [name for name in edited if package_of(name) != "tabtree"]
        if not edited:
            return Staleness(f"tabtree {saved.get('version', '0.1.0')} made it", False)
    if not edited:
        return None
    return Staleness(f"{listing(edited, 4)} {'has' if len(edited) == 1 else 'have'} changed", True)


def scorer_digest(name: str) -> str:
    """Returns a digest of the user's code behind a scorer's name."""
    modules = modules_behind([name] if is_dotted(name) else [])
    return _digest({module: file.digest for module, file in modules.items()})


def function_digest(function: Callable[..., Any]) -> str:
    """Returns a digest of the file that defines a function, and of all that the file imports."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    if code is None or not Path(code.co_filename).is_file():  # as in a notebook
        return ""
    file = parse(Path(code.co_filename).resolve())
    modules = modules_behind([], file.imports)
    return _digest({"": file.digest} | {name: module.digest for name, module in modules.items()})


def commits(config: RunConfig) -> dict[str, str | None]:
    """Returns `commit`, of tabtree, and `user_commit`, of the repository with the user's model."""
    root = Path(tabtree.__file__).parent.parent
    if (root / ".git").exists():
        commit = _head(root)
    else:  # pip notes the commit of what it installs from a git URL
        origin = json.loads(metadata.distribution("tabtree").read_text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id")
    paths = [file.path for name, file in _modules(config).items() if package_of(name) != "tabtree"]
    return {"commit": commit, "user_commit": _head(paths[0].parent) if paths else None}


@functools.cache
def _head(folder: Path) -> str | None:
    command = ["git", "-C", str(folder), "rev-parse", "--verify", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except OSError:  # no git
        return None


def _modules(config: RunConfig) -> dict[str, SourceFile]:
    """Returns the code that loads, splits and trains, with all that a setting names."""
    names = [config.model_name]
    if config.model_name == "blend":
        names += [name for name, _ in vars(config.model)["members"]]
    models = list(map(_module_of, names))
    named = filter(is_dotted, texts_in([models, config.model, _loaders(config.data.name)]))
    return modules_behind(named, ["tabtree.core.fitting", "tabtree.runs.parts"])


def _module_of(model: str) -> str:
    if model in model_names():
        return f"tabtree.models.{model}.fit"
    return f"tabtree.models.baselines.{model}" if model in baseline_names() else model


def _loaders(data_name: str) -> list[str]:
    if entry := catalogue.entries().get(data_name):
        return [getattr(entry.parse, "func", entry.parse).__module__]
    if data_name.startswith(catalogue.TFDS_PREFIX):
        return ["tabtree.data.tensorflow_datasets"]
    function = [] if catalogue.user_file(data_name) else [data_name]
    return ["tabtree.data.user_data", *function]


def _user_files(config: RunConfig) -> Iterator[tuple[str, Path]]:
    """Yields each file or folder that the settings name, with the name that they give it."""
    data = config.data
    names = [data.name] if catalogue.user_file(data.name) else []
    for name in texts_in([names, data.edges, data.options, config.init_from]):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (an option may be any text at all)
        # The working directory holds the run's own folder, which changes as it trains.
        if os.path.exists(path) and not Path.cwd().is_relative_to(path.resolve()):  # noqa: PTH110
            yield name, path


def _path_digest(path: Path) -> str:
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
    digests = [_file_digest(file.resolve(), file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


@functools.cache
def _file_digest(path: Path, modified_ns: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:12]
