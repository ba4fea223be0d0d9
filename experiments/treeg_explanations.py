"""Whether TREE-G points to the NO₂ groups of mutagens (Bechler-Speicher et al., 2024)."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tabtree.models import treeg
from tabtree.runs.experiment import Budget, Cell, Experiment, Run, Section, Table, config, grid

# In the order of Mutagenicity's labels.
ELEMENTS = ["C", "O", "Cl", "H", "N", "F", "Br", "S", "P", "I", "Na", "K", "Li", "Ca"]
MUTAGEN, N_EXPLAINED, N_DRAWN = 0, 40, 4


def nitro_atoms(graph: nx.Graph, elements: np.ndarray) -> list[Any]:
    """Returns each nitrogen that has two oxygens with no other bond, and those oxygens."""
    atoms = []
    for atom in np.flatnonzero(elements == "N"):
        oxygens = [n for n in graph[atom] if elements[n] == "O" and graph.degree[n] == 1]
        atoms += [atom, *oxygens] * (len(oxygens) == 2)
    return atoms


def nitro_groups(run: Run) -> dict[str, Any]:
    """Returns the groups' shares, on the first test mutagens that have one."""
    molecules: list[Any] = []
    shares: list[list[float]] = []
    for row in np.flatnonzero(run.test.targets == MUTAGEN):
        molecule = run.test.inputs[int(row)]
        elements = np.array(ELEMENTS)[molecule.features.argmax(axis=1)]
        graph = nx.empty_graph(len(elements))
        graph.add_edges_from(molecule.edges.tolist())
        if (atoms := nitro_atoms(graph, elements)) and len(shares) < N_EXPLAINED:
            importance = treeg.explain(run.model, molecule).vertex_importance
            shares.append([len(atoms) / len(elements), importance[atoms].sum()])
            molecules.append([elements.tolist(), list(graph.edges), importance.tolist()])
    of_atoms, of_importance = np.mean(shares, axis=0).tolist()
    return {"atoms": of_atoms, "importance": of_importance, "molecules": molecules[:N_DRAWN]}


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        cell = Cell("Red isolated vertex", "TREE-G", config("treeg/tiny"))
        return Experiment([Table("Accuracy", [cell])], ["Generated graphs, and no explanation."])
    base = config("treeg/mutagenicity")
    folds = grid({"data.split": range(10 if budget == "paper" else 1)})
    cells = [
        Cell(f"Of the {name}", "NO₂", base, folds, metric=name, measure=nitro_groups)
        for name in ("atoms", "importance")
    ]
    return Experiment(
        [Table("The share that NO₂ groups have", cells, figure=False, methods=None)],
        ["The paper only draws some molecules. The shares are ours."],
        [f"Means over a fold's first {N_EXPLAINED} test mutagens that have such a group."],
        drawn,
    )


def drawn(runs: pd.DataFrame) -> Iterator[Section]:
    molecules = runs["measured"].iloc[0]["molecules"]
    figure = Figure(figsize=(3 * len(molecules), 3), layout="constrained")
    for place, (elements, edges, importance) in enumerate(molecules, start=1):
        graph = nx.Graph(list(map(tuple, edges)))
        options = {"node_size": 170, "font_size": 7, "edgecolors": "0.5", "cmap": "Oranges"}
        nx.draw(
            graph,
            nx.kamada_kawai_layout(graph),
            figure.add_subplot(1, len(molecules), place),
            labels={atom: elements[atom] for atom in graph},
            node_color=np.take(importance, list(graph)) / max(importance),
            **options | {"vmin": 0, "vmax": 1.3},
        )
    yield Section("Molecules", "The first of them. A darker atom is more important.", figure)
