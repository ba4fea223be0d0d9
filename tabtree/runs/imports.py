"""Following Python files' imports, without running them, to a digest of each file's code."""

import ast
import functools
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tabtree._utils.digests import code_digest

_LIBRARIES = {"flax", "jax", "optax", "sklearn"}  # a run's report has their versions instead
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


class SourceFile(NamedTuple):
    """Holds a Python file's path, the digest of its code, and the dotted names that it imports."""

    path: Path
    digest: str
    imports: tuple[str, ...]


_parsed: dict[Path, tuple[object, SourceFile]] = {}


def modules_behind(names: Iterable[str], imported: Iterable[str] = ()) -> dict[str, SourceFile]:
    """Finds the modules that hold some dotted names, and all that those import in turn.

    Args:
        names: What a setting names. Its package is followed even if it is an installed library.
        imported: Further names, which are followed unless they are in an installed library.

    Returns:
        Each module's file, by the module's name.
    """
    waiting = list(names)
    followed = {"tabtree", *map(package_of, waiting)} - _LIBRARIES
    waiting += imported
    modules: dict[str, SourceFile] = {}
    for name in waiting:  # which grows meanwhile
        module, path = _locate(name)
        if path is None or module in modules:
            continue
        if package_of(module) in followed or not _is_installed(path):
            modules[module] = parse(path, module)
            waiting += modules[module].imports
    return modules


def package_of(name: str) -> str:
    """Returns the first part of a dotted name."""
    return name.partition(".")[0]


def parse(path: Path, module: str = "") -> SourceFile:
    """Reads a Python file. One that is loaded is read only once, since an edit cannot change it."""
    version = getattr(sys.modules.get(module), "__spec__", None) or path.stat().st_mtime_ns
    if path not in _parsed or not _is_same(_parsed[path][0], version):
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError:  # then no run uses it
            tree = ast.parse("")
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        imports = tuple(dict.fromkeys(_imports(tree, package)))
        _parsed[path] = version, SourceFile(path, code_digest(tree), imports)
    return _parsed[path][1]


def _is_same(version: object, other: object) -> bool:
    """Compares two times of change by value, and two loaded modules' specs by identity."""
    return version == other if isinstance(version, int) else version is other


@functools.cache
def _is_installed(path: Path) -> bool:
    if "site-packages" in path.parts or any(map(path.is_relative_to, _INSTALLED)):
        return True
    return any(path.relative_to(folder).as_posix() in _put_in(folder) for folder in path.parents)


@functools.cache
def _put_in(folder: Path) -> frozenset[str]:
    """Returns the files that an installer put in a folder, as `pip install --target` does."""
    lists = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(line.partition(",")[0] for text in lists for line in text.splitlines())


def _locate(name: str) -> tuple[str, Path | None]:
    """Returns the module that holds a dotted name, and its source file."""
    try:
        spec = importlib.util.find_spec(package_of(name))
    except ValueError:  # `__main__`
        spec = None
    if spec is None:
        return name, None
    return _locate_in_package(name, spec.origin, tuple(spec.submodule_search_locations or ()))


@functools.cache
def _locate_in_package(
    name: str, origin: str | None, search_locations: tuple[str, ...]
) -> tuple[str, Path | None]:
    module, *parts = name.split(".")
    path, folders = Path(origin or ""), list(map(Path, search_locations))
    for part in parts:
        endings = f"{part}/__init__.py", f"{part}.py"
        file = next((f / end for f in folders for end in endings if (f / end).is_file()), None)
        folders = [folder / part for folder in folders if (folder / part).is_dir()]
        if file is None and not folders:
            break
        module, path = f"{module}.{part}", file or Path()
    return module, path if path.suffix == ".py" else None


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
