"""Which edits turn a twin off."""

import dataclasses
import inspect

import pytest

from tabtree.models import lcn
from tabtree.models.lcn.fast import TWINS


@pytest.mark.parametrize(
    ("module", "addition", "keeps_twin"),
    [
        ("models.lcn.network", "A = 1", False),
        ("layers.noise", "A = 1", False),
        ("layers.precision", "A = 1", False),  # from which only a constant is imported
        ("layers.sowing", "A = 1", False),  # which only another layer imports
        ("layers.noise", "# a comment", True),
        ("models.lcn.explain", "A = 1", True),
        ("errors", "A = 1", True),
    ],
)
def test_an_edit_to_what_a_twin_stands_in_for_turns_it_off(
    module, addition, keeps_twin, monkeypatch, caplog
):
    twins, getsource = dataclasses.replace(TWINS, digest=TWINS.digest_now), inspect.getsource

    def edited_source(source):
        return getsource(source) + (addition if source.__name__ == f"tabtree.{module}" else "")

    monkeypatch.setattr(inspect, "getsource", edited_source)
    network = lcn.LCN(n_features=3, n_outputs=2)
    assert (twins.choose(network) is not network) == keeps_twin
    assert ("has been edited" in caplog.text) != keeps_twin
