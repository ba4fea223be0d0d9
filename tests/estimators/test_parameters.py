"""What `help()`, editors and type checkers see of the estimators' parameters."""

import inspect
import re
import subprocess
import sys

import pytest

from scripts import estimator_signatures
from tabtree.estimators.docstrings import attribute_descriptions
from tabtree.estimators.loading import ESTIMATORS
from tests.helpers import ROOT


@pytest.mark.parametrize("name", ESTIMATORS)
def test_help_describes_every_parameter_and_has_an_example(name):
    estimator = ESTIMATORS[name]
    text = " ".join(inspect.getdoc(estimator).split())
    undescribed = [
        parameter
        for parameter, default in estimator().get_params().items()
        if not re.search(rf' {parameter} \(default {re.escape(repr(default))}\): ["A-Z]', text)
    ]
    assert not undescribed
    assert text.index("Args:") < text.index("Attributes:") < text.index(f"tabtree.{name}(")


def test_a_subclass_may_describe_an_inherited_setting_anew():
    class Base:
        """Has two settings.

        Attributes:
            depth: The first
                of them: a number.
            width: The second.

        Example:
            height: No setting.
        """

    class Derived(Base):
        """Changes one.

        Attributes:
            width: Another.
        """

    expected = {"depth": "The first of them: a number.", "width": "Another."}
    assert attribute_descriptions(Derived) == expected


def test_the_stub_is_current():
    is_current = estimator_signatures.STUB.read_text("utf-8") == estimator_signatures.stub_text()
    assert is_current, "run `python scripts/estimator_signatures.py`"


@pytest.mark.slow
def test_a_type_checker_catches_a_misspelt_or_mistyped_parameter(tmp_path):
    (tmp_path / "script.py").write_text(
        "import tabtree\n"
        "tabtree.GroveClassifier(n_trees=64, batch_size='auto').fit([[0]], [0]).prune([[0]], 0.5)\n"
        "tabtree.GroveClassifier(n_tres=64)\n"
        "tabtree.LCNRegressor(depth='deep')\n"
        "tabtree.GroveClasifier()\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    errors = re.findall(r"script.py:(\d): error: .*\[(.*)\]", report)
    assert errors == [("3", "call-arg"), ("4", "arg-type"), ("5", "attr-defined")], report
