import jax

from tabtree.training import compilations


def test_caches_are_emptied_only_after_many_different_fits(monkeypatch):
    emptied = []
    monkeypatch.setattr(compilations, "_kinds", set())
    monkeypatch.setattr(jax, "clear_caches", lambda: emptied.append(True))
    for kind in [*range(compilations.MAX_KINDS)] * 3:
        compilations.note_fit(kind)
    assert not emptied
    compilations.note_fit("another")
    compilations.note_fit("another")
    assert emptied == [True]
