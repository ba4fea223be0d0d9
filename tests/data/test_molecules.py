import gzip
import pickle
from fractions import Fraction

import numpy as np
import pytest

from tabtree.data.catalogue import load_dataset
from tabtree.data.encoding.molecules import fingerprints, scaffold_split
from tabtree.errors import InputError

pytest.importorskip("rdkit")


def test_unreadable_molecules_are_reported_and_left_out():
    with pytest.warns(UserWarning, match=r"3 of 5.*row 1 \('C\(C'\)"):
        bits, kept = fingerprints(["CCO", "C(C", None, "", "OCC "])
    assert kept.tolist() == [0, 4]
    assert bits.shape == (2, 2048)
    np.testing.assert_array_equal(*bits.toarray())


def test_a_scaffold_stays_in_one_part():
    smiles = ["C" * n + "c1ccccc1" for n in range(8)] + ["C1CC1", "C1CCC1"]
    assert [part.tolist() for part in scaffold_split(smiles)] == [list(range(8)), [9], [8]]


def test_our_fingerprints_and_scaffold_split_are_the_authors_for_bace(real_data):
    ours, theirs = load_dataset("moleculenet/bace"), load_dataset("lcn_splits/bace")

    def content(dataset, rows):
        bits = dataset.inputs[rows].toarray().astype(bool)
        return sorted(zip(map(bytes, bits), dataset.targets[rows], strict=True))

    for own, given in zip(ours.split(0), theirs.split(0), strict=True):
        assert content(ours, own) == content(theirs, given)
    assert [len(part) for part in ours.split(1, "random")] == [1210, 151, 152]
    with pytest.raises(InputError, match="one fixed split"):
        theirs.split(1)


def test_multilabel_sets_keep_their_gaps(real_data):
    assert load_dataset("lcn_splits/sider").targets.shape == (1427, 27)
    with pytest.warns(UserWarning, match="of 7831 molecules"):
        tox21 = load_dataset("moleculenet/tox21")
    assert tox21.targets.shape == (tox21.inputs.shape[0], 12)
    assert tox21.targets.isna().to_numpy().sum() > 15_000


@pytest.fixture
def write_pdbbind(tmp_path, monkeypatch):
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path))
    (tmp_path / "lcn_splits").mkdir()
    path = tmp_path / "lcn_splits/PDBbind.pkl.gz"
    return lambda *content: path.write_bytes(gzip.compress(pickle.dumps(*content)))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pdbbind_is_read_from_a_local_file(write_pdbbind, protocol):
    write_pdbbind([a for n in (4, 3, 2) for a in (np.ones((n, 5)), np.full((n, 1), n))], protocol)
    dataset = load_dataset("lcn_splits/pdbbind")
    assert dataset.inputs.shape == (9, 5)
    assert [dataset.targets[part].tolist() for part in dataset.split(0)] == [
        [4] * 4,
        [3] * 3,
        [2] * 2,
    ]


def test_a_pickle_of_anything_but_arrays_is_refused(write_pdbbind):
    write_pdbbind(Fraction(1, 2))
    with pytest.raises(InputError, match=r"fractions\.Fraction"):
        load_dataset("lcn_splits/pdbbind")
