"""TREE-G and its ablations against baselines, on vertices (Bechler-Speicher et al., 2024)."""

from tabtree.experiments._treeg import (
    ATTENTION_ON_CITATIONS,
    BGNN,
    COMMON_DEPARTURES,
    COMMON_NOTES,
    NETWORKS,
    network_methods,
    row_of_cells,
    subset,
    tree_methods,
)
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

SETS = {  # the config, and the published accuracies
    "Cora": ("cora", {"TREE-G": 0.835, "GAT": 0.830, "GATv2": 0.831}),
    "Citeseer": ("citeseer", {"TREE-G": 0.745}),
    "Pubmed": ("pubmed", {"TREE-G": 0.780}),
    "Arxiv": ("arxiv", {"TREE-G": 0.747, "GIN": 0.738, "GATv2": 0.740}),
    "Cornell": ("cornell", {"TREE-G": 0.730}),
    "Actor": ("actor", {"TREE-G": 0.370, "GAT": 0.340, "GATv2": 0.342}),
    "County": ("county", {}),
}
CITATIONS = "Cora", "Citeseer", "Pubmed"
WITH_TEN_SPLITS = "Cornell", "Actor", "County"
DECAY = {"model.weight_decay": 1.0}
# GIN's authors classify whole graphs. With 20 labelled vertices a class, these two parts can hurt.
GIN_PARTS = grid({"model.reads_input": (True, False), "model.norm_after_mlp": (True, False)})
DEPARTURES = {
    "quick": ["The graph is generated. One split, no search, and short training."],
    "cpu": [
        "One seed, and all ten splits of the sets that have them. Arxiv is left out.",
        "Each split chooses d and a on its validation vertices. Boosting has 50 rounds, and the "
        "networks two layers of width 32.",
    ],
    "paper": [],
}


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        trees = config("treeg/tiny") | {"data.name": "synthetic/communities"}
        networks = network_methods(subset(NETWORKS, ("GCN", "GIN")), {"model.epochs": 50}, budget)
        cells = row_of_cells("Communities", tree_methods(trees, budget) | networks, [{}], {})
        return Experiment([Table("Accuracy", cells)], DEPARTURES[budget])

    rows = [row for row in SETS if budget == "paper" or row != "Arxiv"]
    cells = [cell for row in rows for cell in cells_on(row, budget)]
    return Experiment(
        [
            Table("Accuracy", [cell for cell in cells if cell.row != "County"]),
            Table("RMSE", [cell for cell in cells if cell.row == "County"], figure=False),
        ],
        departures=[
            *DEPARTURES[budget],
            "On the three citation sets, GAT and GATv2 have the GAT paper's width, L2 penalty, "
            "scaling and early stopping, and GIN chooses on the validation vertices whether to "
            "read out its input and to normalise after each MLP.",
            "BGNN has its authors' width and early stopping.",
            "County has random splits of ours. Cornell is the version corrected in 2022.",
            *COMMON_DEPARTURES,
        ],
        notes=COMMON_NOTES,
    )


def cells_on(row: str, budget: Budget) -> list[Cell]:
    name, published = SETS[row]
    methods = tree_methods(config(f"treeg/{name}"), budget)
    methods |= network_methods(NETWORKS, DECAY, budget)
    methods |= network_methods({"BGNN": "bgnn"}, BGNN, budget)
    if row in CITATIONS:
        attention = subset(NETWORKS, ("GAT", "GATv2"))
        methods |= network_methods(attention, ATTENTION_ON_CITATIONS, budget)
        gin = methods["GIN"]
        search = [size | parts for size in gin.search or [{}] for parts in GIN_PARTS]
        methods["GIN"] = gin._replace(search=search)
    repeats = grid({"seed": range(10 if budget == "paper" else 1)})
    if row in WITH_TEN_SPLITS:
        repeats = grid({"data.split": range(10)})
    metric = "rmse" if row == "County" else None
    return row_of_cells(row, methods, repeats, published, metric=metric)
