"""Which code and which of the user's files a run depends on, so that a stale score is noticed."""

import ast
import functools
import hashlib
import importlib.util
import json
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import tabtree
from tabtree._utils.digests import code_digest
from tabtree._utils.names import is_dotted
from tabtree._utils.settings import texts_in
from tabtree.core.contract import baseline_names, model_names
from tabtree.data.catalogue import user_file
from tabtree.errors import listing
from tabtree.runs.config import RunConfig

Source = dict[str, Any]  # "digest", and "files": a digest for each module or data file
_LIBRARIES = {"flax", "jax", "optax", "sklearn"}  # a report has their versions instead
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_read: dict[Path, tuple[Any, str, list[str]]] = {}


def source_of(config: RunConfig) -> Source:
    files = {name: _parsed(name, path)[0] for name, path in _modules(config).items()}
    for name in filter(None, (config.data.name, config.data.edges)):
        if (path := user_file(name)) is not None and path.exists():
            files[name] = _data_digest(path)
    return with_digest(files)


def with_digest(files: Mapping[str, str]) -> Source:
    files = dict(sorted(files.items()))
    return {"digest": hashlib.sha256(json.dumps(files).encode()).hexdigest()[:12], "files": files}


def changes(then: Source | None, now: Source) -> str:
    """In words; empty if nothing has changed."""
    if then is None:
        return "an earlier version of tabtree made it, and recorded no source"
    old, new = then["files"], now["files"]
    edited = [name for name in new if old.get(name, new[name]) != new[name]]
    names = edited or sorted(old.keys() ^ new.keys())
    return f"{listing(names, 4)} ha{'s' if len(names) == 1 else 've'} changed" if names else ""


def commits(config: RunConfig) -> dict[str, str | None]:
    """Of tabtree's checkout, and of the repository that holds the user's first module."""
    root = Path(tabtree.__file__).parent.parent
    if (root / ".git").exists():
        ours = _head(root)
    else:  # pip notes the commit of what it installs from a git URL
        origin = json.loads(metadata.distribution("tabtree").read_text("direct_url.json") or "{}")
        ours = origin.get("vcs_info", {}).get("commit_id")
    own = [path for name, path in _modules(config).items() if _package(name) != "tabtree"]
    return {"commit": ours, "user_commit": _head(own[0].parent) if own else None}


@functools.cache
def _head(folder: Path) -> str | None:
    command = ["git", "-C", str(folder), "rev-parse", "--verify", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except OSError:  # no git
        return None


def _modules(config: RunConfig) -> dict[str, Path]:
    """The model's modules, those that its settings name, and all that they import in turn.

    Installed libraries are left out, unless a setting names something in them.
    """
    name = config.model_name
    if name in model_names() + baseline_names():
        name = f"tabtree.models.{'baselines.' * (name in baseline_names())}{name}.fit"
    data = [] if user_file(config.data.name) else [config.data.name]
    named = tuple(filter(is_dotted, texts_in([name, config.model, data])))
    followed = {"tabtree", *map(_package, named)} - _LIBRARIES
    found: dict[str, Path] = {}
    waiting = [*named, "tabtree.core.trained_model"]
    for wanted in waiting:
        module, path = _locate(wanted)
        if path is None or module in found:
            continue
        if _package(module) in followed or not _is_installed(path):
            found[module] = path
            waiting += _parsed(module, path)[1]
    return found


def _package(name: str) -> str:
    return name.partition(".")[0]


@functools.cache
def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED))


def _locate(name: str) -> tuple[str, Path | None]:
    """The module that holds a dotted name, and its source file. Nothing is imported."""
    try:
        spec = importlib.util.find_spec(_package(name))
    except ValueError:  # `__main__`
        spec = None
    if spec is None:
        return name, None
    return _within(name, spec.origin, tuple(spec.submodule_search_locations or ()))


@functools.cache
def _within(name: str, origin: str | None, folders: tuple[str, ...]) -> tuple[str, Path | None]:
    module, *parts = name.split(".")
    path, inside = Path(origin or ""), list(map(Path, folders))
    for part in parts:
        files = [own / end for own in inside for end in (f"{part}/__init__.py", f"{part}.py")]
        file = next(filter(Path.is_file, files), None)
        inside = [own / part for own in inside if (own / part).is_dir()]
        if file is None and not inside:
            break
        module, path = f"{module}.{part}", file or Path()
    return module, path if path.suffix == ".py" else None


def _parsed(module: str, path: Path) -> tuple[str, list[str]]:
    """Its digest and its imports. Read once, since an edit does not change a loaded module."""
    loaded = getattr(sys.modules.get(module), "__spec__", None)
    if path not in _read or _read[path][0] is not loaded:
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError:  # then the run does not use it
            tree = ast.parse("")
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        _read[path] = loaded, code_digest(tree), list(dict.fromkeys(_imports(tree, package)))
    return _read[path][1:]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = package.rsplit(".", node.level - 1)[0] if node.level else ""
        for alias in node.names:
            yield ".".join(filter(None, (start, node.module, alias.name)))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, package)


def _data_digest(path: Path) -> str:
    files = sorted(path.glob("*.txt")) if path.is_dir() else [path]  # a folder is a TU set
    digests = [_file_digest(file.resolve(), file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


@functools.cache
def _file_digest(path: Path, modified: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
