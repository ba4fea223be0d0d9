"""TREE-G and its ablations against GCN and GIN, on vertices (Bechler-Speicher et al., 2024)."""

from tabtree.experiments._treeg import COMMON_DEPARTURES, COMMON_NOTES, row_of_cells
from tabtree.runs.experiment import Budget, Experiment, Table, config, grid

SETS = {  # the config, the published accuracies, and the splits that `cpu` and `paper` run
    "Cora": ("cora", {"TREE-G": 0.835}, 1, 1),
    "Citeseer": ("citeseer", {"TREE-G": 0.745}, 1, 1),
    "Pubmed": ("pubmed", {"TREE-G": 0.780}, 1, 1),
    "Arxiv": ("arxiv", {"TREE-G": 0.747, "GIN": 0.738}, 1, 1),
    "Cornell": ("cornell", {"TREE-G": 0.730}, 3, 10),
    "Actor": ("actor", {"TREE-G": 0.370}, 1, 10),
    "County": ("county", {}, 3, 10),
}
NETWORKS = {"model.epochs": 100, "model.weight_decay": 1.0}
DEPARTURES = {
    "quick": ["The graph is generated. One split, no search, and short training."],
    "cpu": [
        "One seed. Of ten splits, Cornell and County run three, and Actor one.",
        "No search: 50 rounds with d = a = 2, and networks of two layers of width 32, trained for "
        "100 epochs, not 1,000. On Actor and Arxiv each tree draws a tenth of the features.",
    ],
    "paper": [],
}
SHORTFALLS = [
    "The three citation sets fall short. Their public splits have 60 to 140 training vertices for "
    "hundreds of sparse features. Ordinary boosted trees on the features X, AX and A²X score "
    "0.721, 0.643 and 0.719, which points to the method and not to this code. We know of no "
    "independent reproduction of the published figures.",
    "On Cornell and Actor the features alone (d = a = 0) do better than with walks. The paper's "
    "search may choose that; this budget has none.",
]


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        trees = config("treeg/tiny") | {"data.name": "synthetic/communities"}
        cells = row_of_cells("Communities", trees, {"model.epochs": 50}, [{}], budget, {})
        return Experiment([Table("Accuracy", cells)], DEPARTURES[budget])

    cells = []
    for row, (name, published, on_cpu, in_paper) in SETS.items():
        trees, repeats = config(f"treeg/{name}"), grid({"data.split": range(on_cpu)})
        if budget == "paper":
            repeats = grid({"data.split" if in_paper > 1 else "seed": range(10)})
        elif row in ("Actor", "Arxiv"):
            trees["model.feature_share"] = 0.1
        cells += row_of_cells(row, trees, NETWORKS, repeats, budget, published)
    return Experiment(
        [
            Table("Accuracy", [cell for cell in cells if cell.row != "County"]),
            Table("R²", [cell for cell in cells if cell.row == "County"], figure=False),
        ],
        departures=[
            *DEPARTURES[budget],
            "County has random splits of ours. Cornell is the version corrected in 2022.",
            *COMMON_DEPARTURES,
        ],
        notes=COMMON_NOTES + SHORTFALLS * (budget == "cpu"),
    )
