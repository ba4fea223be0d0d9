import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.data.encoding.molecules import fingerprints
from tabtree.errors import InputError
from tests.helpers import slow_cases

pytest.importorskip("rdkit")
CORES, ENDS = ("c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CC1", "C1CCOC1"), ("N", "O", "Cl", "C(=O)O")
SMILES = [core + "C" * n + end for core, n, end in itertools.product(CORES, range(1, 6), ENDS)]
HAS_CHLORINE = np.array([text.endswith("Cl") for text in SMILES])
FRAME = pd.DataFrame({"name": "a", "structure": SMILES})
MODELS = {
    "ELCNClassifier": {
        "depth": 2,
        "n_members": 2,
        "epochs": 15,
        "dropconnect": 0.0,
        "variant": "lln",
        "n_bags": 1,
        "shrinkage": 1.0,
        "learning_rate": 0.05,
    },
    "TreeGClassifier": {"n_rounds": 10, "max_leaves": 5, "max_walk_length": 1},
}


def test_a_graph_has_the_atoms_and_the_bonds():
    graph = tabtree.Graph.from_smiles("c1ccccc1C(=O)[O-]")
    atoms = pd.DataFrame(graph.features, columns=graph.feature_names).sum().to_dict()
    counts = {"degree": 18, "hydrogens": 5, "charge": -1, "aromatic": 6, "in_ring": 6}
    counts |= {f"stereo_{label}": 0 for label in "RSEZ"}
    assert atoms == counts | {"element=C": 7, "element=O": 2}
    assert sorted(graph.edge_labels) == ["aromatic"] * 6 + ["double", "single", "single"]
    with pytest.raises(InputError, match="cannot read the molecule 'C1'"):
        tabtree.Graph.from_smiles("C1")


@pytest.mark.parametrize("name", MODELS)
def test_a_column_a_series_and_a_list_are_the_same_molecules(name, tmp_path):
    def make(**more):
        return getattr(tabtree, name)(random_state=0, **MODELS[name], **more)

    with pytest.warns(UserWarning, match="cannot read 1 of 101"):
        make().fit(["C1", *SMILES], [True, *HAS_CHLORINE]).save(tmp_path / "m")
    model, by_name = tabtree.load(tmp_path / "m"), make(smiles="structure").fit(FRAME, HAS_CHLORINE)
    assert model.score(SMILES, HAS_CHLORINE) > 0.95
    for rows in (FRAME, FRAME["structure"]):
        np.testing.assert_allclose(by_name.predict_proba(rows), model.predict_proba(SMILES), 1e-5)
    with pytest.warns(UserWarning, match="cannot read 1 of 3"):
        probabilities = model.predict_proba(
            ["CCCl", "?", "[Na+]"] if name[0] == "E" else ["CCCl", "?", "O"]
        )
    assert np.isnan(probabilities).any(axis=1).tolist() == [False, True, False]

    explained = model.explain(SMILES, row=2)
    assert not any(label.startswith(("x", "bit_")) for label in explained.importance.index)
    if name[0] == "E":
        assert "Cl" in explained.importance.idxmax()
    assert explained.draw().axes[0].images


@pytest.mark.parametrize("name", ["ELCNClassifier", *slow_cases("TreeGClassifier")])
def test_stereoisomers_and_the_other_columns_are_learned(name, tmp_path):
    generator = np.random.default_rng(0)
    is_left_handed, is_hot, is_wet = generator.random((3, 160)) < 0.5
    forms = np.where(is_left_handed, "C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O")
    frame = pd.DataFrame(
        {
            "charge": 280 + 60 * is_hot + generator.random(160),  # an atom has one too
            "structure": [form + "C" * (row % 8) for row, form in enumerate(forms)],
            "solvent": np.where(is_wet, "water", "oil"),
        }
    )
    labels = is_left_handed & (is_hot | is_wet)
    getattr(tabtree, name)(random_state=0, **MODELS[name]).fit(frame, labels).save(tmp_path / "m")
    model = tabtree.load(tmp_path / "m")
    assert model.score(frame.iloc[:, ::-1], labels) > 0.97
    with pytest.raises(InputError, match="a frame with 'structure' and 'charge', 'solvent'"):
        model.predict(frame["structure"])
    assert model.explain(frame, row=1).draw().axes[0].images
    if name[0] == "E":
        assert model.feature_importances_[-2:].min() > 0.03
        attributions = model.attributions(frame[:2])
        assert list(attributions.feature_names[-2:]) == ["charge", "solvent"]
        assert attributions.data[0, -1] == frame["solvent"][0]
        total = attributions.values.sum(axis=1) + attributions.base_values
        np.testing.assert_allclose(total, model.predict_proba(frame[:2])[:, 1], atol=1e-5)


def test_the_tree_of_molecules_tests_the_other_columns_in_their_units():
    frame = pd.DataFrame({"smiles": SMILES, "kelvin": np.linspace(270, 370, len(SMILES))})
    model = tabtree.LCNRegressor(depth=2, epochs=2, random_state=0).fit(frame, frame["kelvin"])
    tree = model.to_tree(frame)
    assert tree.feature_names[-1] == "kelvin"
    np.testing.assert_allclose(tree.predict(frame).ravel(), model.predict(frame), rtol=1e-4)


def test_a_model_of_the_papers_fingerprints_still_gets_those():
    smiles = ["C[C@H](N)C(=O)O" + "C" * n for n in range(12)]
    bits, _ = fingerprints(smiles)
    model = tabtree.LCNRegressor(depth=2, epochs=1, random_state=0).fit(bits, range(12)).model_
    as_stored = dataclasses.replace(model, notes={"source": {"smiles": "smiles"}})
    np.testing.assert_array_equal(as_stored.predict(smiles), model.predict(bits))
