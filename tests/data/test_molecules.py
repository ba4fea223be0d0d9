import gzip
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tabtree.data.catalogue import load_dataset
from tabtree.data.encoding.molecules import bit_matrix, fingerprints, scaffold_split, scaffolds
from tabtree.data.smiles import smiles_column
from tabtree.errors import InputError

pytest.importorskip("rdkit")


def test_unreadable_molecules_are_reported_and_left_out():
    with pytest.warns(UserWarning, match=r"3 of 5.*row 1 \('C\(C'\)"):
        bits, kept = fingerprints(["CCO", "C(C", None, "", "OCC "])
    assert kept.tolist() == [0, 4]
    assert bits.shape == (2, 2048)
    np.testing.assert_array_equal(*bits.toarray())


@pytest.mark.parametrize("text", ["CC c1ccccc1", "CC\tO", "CC\nO", "CCé", "CC\xa0O", "CC\0O"])
def test_a_smiles_is_never_read_in_part(text):
    _, readable = bit_matrix([text, " CCO\n", "C[C@H](N)O |&1:1|"], stereo=True)
    assert readable.tolist() == [False, True, True]


@pytest.mark.parametrize(
    "isomers",
    [
        ("C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"),
        ("C/C=C/CC", "C/C=C\\CC"),
        ("CCCCC[C@H](O)CCCCCC", "CCCCC[C@@H](O)CCCCCC"),  # its branches differ beyond the radius
        ("C[C@H]1CC[C@H](C)CC1", "C[C@H]1CC[C@@H](C)CC1"),  # cis and trans on a ring
    ],
)
def test_stereoisomers_differ_and_keep_the_papers_bits(isomers):
    plain, with_stereo = (bit_matrix(isomers, stereo)[0].toarray() for stereo in (False, True))
    np.testing.assert_array_equal(*plain)
    assert (with_stereo[0] != with_stereo[1]).any()
    assert (with_stereo >= plain).all()


def test_how_a_molecule_is_written_changes_neither_its_bits_nor_its_scaffold():
    spellings = [
        "C[C@H](N)c1ccccc1",
        "c1ccccc1[C@H](C)N",
        "[CH3:9][C@H:1]([NH2:2])[c:3]1cc[cH:4]cc1",
    ]
    bits = bit_matrix(spellings, stereo=True)[0].toarray()
    assert (bits == bits[0]).all()
    assert set(scaffolds(spellings)) == {"c1ccccc1"}


def test_a_column_of_smiles_is_known_by_its_content():
    n_rows = 30
    others = pd.DataFrame(
        {
            "id": [f"C{number:04d}" for number in range(n_rows)],
            "policy": [f"INS-CO{number}" for number in range(n_rows)],
            "rating": np.resize(
                ["B", "BB", "BBB", "C", "CC", "CCC", "CO", "NC", "SC", "N"], n_rows
            ),
            "answers": [f"{n:05b}".replace("0", "N").replace("1", "S") for n in range(n_rows)],
            "solvent": np.resize(["CCO", "CC(C)=O", "c1ccccc1"], n_rows),
            "smiles": range(n_rows),
        }
    )
    assert smiles_column(others) is None
    structures = [None, "n/a", *("C" * n + "c1ccccc1" for n in range(n_rows - 2))]
    assert smiles_column(others.assign(structure=structures)) == "structure"
    assert smiles_column(others.assign(structure=pd.Categorical(structures))) is None
    assert smiles_column(others.assign(smiles="CCO")) == "smiles"


def test_a_scaffold_stays_in_one_part():
    smiles = ["C" * n + "c1ccccc1" for n in range(8)] + ["C1CC1", "C1CCC1"]
    assert [part.tolist() for part in scaffold_split(smiles)] == [list(range(8)), [9], [8]]


def test_our_fingerprints_and_scaffold_split_are_the_authors_for_bace(real_data):
    ours, theirs = load_dataset("moleculenet/bace"), load_dataset("lcn_splits/bace")

    def content(dataset, rows):
        bits = dataset.inputs[rows].toarray().astype(bool)
        return sorted(zip(map(bytes, bits), dataset.targets[rows], strict=True))

    for our_rows, their_rows in zip(ours.split(0), theirs.split(0), strict=True):
        assert content(ours, our_rows) == content(theirs, their_rows)
    assert [len(part) for part in ours.split(1, "random")] == [1210, 151, 152]
    with pytest.raises(InputError, match="one fixed split"):
        theirs.split(1)


def test_multilabel_sets_keep_their_missing_labels(real_data):
    authors = load_dataset("lcn_splits/tox21")
    assert [len(part) for part in authors.split(0)] == [6264, 784, 783]
    assert (authors.inputs.shape, authors.targets.shape) == ((7831, 2048), (7831, 12))
    assert authors.targets.isna().to_numpy().sum() == 16_026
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
