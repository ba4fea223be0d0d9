import ast
import graphlib
import importlib
import subprocess
import sys

from tabtree.core.contract import model_names
from tests.helpers import ROOT

LAYERS = [
    "_utils",
    "data",
    "layers",
    "training",
    "explain",
    "core",
    "export",
    "models",
    "estimators",
    "runs",
    "workflows",
    "cli",
]


def at_run_time(node):
    """The nodes of a file, less those under `if TYPE_CHECKING`."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from at_run_time(child)


def imports(folder="tabtree"):
    """(importing file's parts, imported module's parts), both below `tabtree`."""
    for path in (ROOT / folder).rglob("*.py"):
        place = path.relative_to(ROOT / folder).parts
        for node in at_run_time(ast.parse(path.read_text("utf-8"))):
            names = []
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            yield from ((place, n.split(".")[1:]) for n in names if n.startswith("tabtree."))


def test_imports_run_one_way():
    for place, imported in imports():
        if imported[0] in LAYERS and place[0] not in ("__init__.py", "__main__.py"):
            assert place[0] in LAYERS[LAYERS.index(imported[0]) :], (place, imported)


def test_a_model_uses_only_the_public_names_of_another():
    for place, imported in imports():
        is_a_model = imported[0] == "models" and set(imported[1:2]) & set(model_names())
        if place[0] == "models" and is_a_model and place[1] != imported[1]:
            assert (place[1], imported[1]) == ("grove", "dofen"), (place, imported)
            public = importlib.import_module("tabtree.models.dofen").__all__
            assert set(imported[2:]) <= set(public), (place, imported)


def test_no_private_module_of_jax_is_used():
    paths = [path for folder in ("tabtree", "scripts") for path in (ROOT / folder).rglob("*.py")]
    assert not [path for path in paths if "jax._src" in path.read_text("utf-8")]


def test_no_files_import_each_other():
    def file_of(parts):
        """The file that holds a dotted name."""
        for end in range(len(parts), -1, -1):
            stem = ROOT.joinpath("tabtree", *parts[:end])
            for path in (stem.with_suffix(".py"), stem / "__init__.py"):
                if path.is_file():
                    return path.relative_to(ROOT / "tabtree").parts
        raise AssertionError(parts)

    needs = {}
    for place, imported in imports():
        needs.setdefault(place, set()).add(file_of(imported))
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) > 150


def test_experiments_use_public_names_only():
    for place, (*module, name) in imports("experiments"):
        if module[:1] != ["experiments"] and (module != ["models"] or name not in model_names()):
            public = importlib.import_module(".".join(["tabtree", *module])).__all__
            assert name in public, (place, module, name)


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1]


def test_help_does_not_load_jax():
    code = """
import contextlib, sys
from tabtree.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
print("jax" in sys.modules, "pandas" in sys.modules)
"""
    assert run_python(code) == "False False"


def test_importing_changes_no_global_setting():
    code = """
import os, jax, flax
before = dict(jax.config.values), dict(os.environ)
from tabtree.core.contract import find_model, model_names
[find_model(name) for name in model_names()]
print(before[0].items() <= jax.config.values.items(), before[1] == dict(os.environ))
"""
    assert run_python(code) == "True True"
