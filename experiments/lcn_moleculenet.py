"""LCN, ALCN, LLN and ELCN against trees on MoleculeNet (Lee and Jaakkola, 2020, Tables 1 and 2)."""

from collections.abc import Iterable
from typing import Any

from tabtree.experiments._tao import TAO_CANDIDATES
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

SETS = {"Bace": "bace", "HIV": "hiv", "SIDER": "sider", "Tox21": "tox21", "PDBbind": "pdbbind"}
N_LABELS = {"SIDER": 27, "Tox21": 12}
CPU_SEEDS = {"Bace": 10, "HIV": 2}
PUBLISHED: dict[str, list[Any]] = {  # in the order of SETS
    "CART": [(0.652, 0.024), (0.544, 0.009), (0.570, 0.010), (0.651, 0.005), (1.573, 0.000)],
    "HHCART": [(0.545, 0.016), (0.636, 0.000), (0.570, 0.009), (0.638, 0.007), (1.530, 0.000)],
    "TAO": [(0.734, 0.000), (0.627, 0.000), (0.577, 0.004), (0.676, 0.003), None],
    "LCN": [(0.839, 0.013), (0.728, 0.013), (0.624, 0.044), (0.781, 0.017), (1.508, 0.017)],
    "LLN": [(0.818, 0.007), (0.737, 0.009), (0.677, 0.014), (0.813, 0.009), (1.627, 0.008)],
    "ALCN": [(0.854, 0.007), (0.738, 0.009), (0.653, 0.044), (0.814, 0.009), (1.369, 0.007)],
    "RF": [(0.869, 0.003), (0.796, 0.007), (0.685, 0.011), (0.839, 0.007), (1.256, 0.002)],
    "GBDT": [(0.859, 0.005), (0.748, 0.001), (0.668, 0.014), (0.812, 0.011), (1.247, 0.002)],
    "ELCN": [(0.874, 0.005), (0.757, 0.011), (0.685, 0.010), (0.822, 0.006), (1.219, 0.007)],
}
TREES: dict[str, dict[str, Any]] = {
    "CART": {"model_name": "cart"},
    "HHCART": {"model_name": "hhcart"},
    "TAO": {"model_name": "tao"},
    "RF": {"model_name": "random_forest", "model.n_trees": 500},
    "GBDT": {"model_name": "gbdt", "model.n_rounds": 1024, "model.restore_best": True},
}
SINGLE_TREES = ("CART", "HHCART", "TAO")
QUICK = {
    "RF": {"model.n_trees": 100},
    "GBDT": {"model.n_rounds": 128},
    "ELCN": {"model.n_members": 4},
}
DEPARTURES = {
    "quick": [
        "The data is scikit-learn's breast cancer set. Two seeds, no search, small ensembles."
    ],
    "cpu": [
        "Ten seeds on Bace, two on HIV, and one for each label of SIDER and Tox21. PDBbind is left "
        "out.",
        "The networks are not searched. They take the authors' chosen settings; SIDER takes Bace's "
        "and Tox21 takes HIV's. CART's depth is one of 4, 8 and 12; so are HHCART's and TAO's on "
        "Bace, and elsewhere it is 4.",
        "HIV's scaffold split is made here. The `paper` budget has the authors' own.",
    ],
    "paper": ["On PDBbind, ELCN has at most 128 members, not 512, which would not fit in memory."],
}


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        data = {"data.name": "sklearn/breast_cancer"}
        cells = [
            Cell(
                m,
                "Breast cancer",
                settings(m, "Bace") | data | QUICK.get(m, {}),
                seeds(2),
                metric="auc",
            )
            for m in PUBLISHED
        ]
        return Experiment([Table("AUC", cells, methods="rows")], DEPARTURES[budget])

    cells = [make_cell(method, name, budget) for name in SETS for method in PUBLISHED]
    tables = [Table("AUC", [cell for cell in cells if cell.metric == "auc"], methods="rows")]
    if budget == "paper":
        tables.append(
            Table("RMSE", [cell for cell in cells if cell.metric == "rmse"], methods="rows")
        )
    return Experiment(
        tables,
        departures=[
            *DEPARTURES[budget],
            "TAO's search also tries sparser nodes, with the classes balanced.",
            "Single networks are scored at their last epoch. The paper does not name its choice.",
        ],
    )


def make_cell(method: str, name: str, budget: Budget) -> Cell:
    chosen, search = settings(method, name), candidates(method, name)
    choices = {"seed": range(10 if budget == "paper" else CPU_SEEDS.get(name, 1))}
    if name in N_LABELS:  # each label gets its own model, and its own search
        choices = {"data.label": range(N_LABELS[name]), **choices}
    repeats = grid(choices)
    if budget == "paper" or name != "HIV":
        chosen["data.name"] = f"lcn_splits/{SETS[name]}"
    if budget == "cpu":
        depths = (4, 8, 12) if method == "CART" or name == "Bace" else (4,)
        search = trees_of(method, depths) if method in SINGLE_TREES else []
    metric = "rmse" if name == "PDBbind" else "auc"
    published = PUBLISHED[method][list(SETS).index(name)]
    return Cell(method, name, chosen, repeats, search, metric=metric, published=published)


def settings(method: str, name: str) -> dict[str, Any]:
    if method not in TREES:
        return config(f"lcn/{SETS[name]}" + ("" if method == "LCN" else f"_{method.lower()}"))
    monitor = {"model.monitor": "rmse" if name == "PDBbind" else "auc"} if method == "GBDT" else {}
    return {"data.name": config(f"lcn/{SETS[name]}")["data.name"], **TREES[method], **monitor}


def candidates(method: str, name: str) -> list[dict[str, Any]]:
    """Returns the paper's search. The ensembles choose their size as they train."""
    if method in SINGLE_TREES:
        return trees_of(method, range(2, 13))
    choices: dict[str, Any] = {}
    if method in ("LCN", "ALCN", "LLN"):
        choices = {"model.depth": range(2, 13), "model.dropconnect": (0.0, 0.25, 0.5, 0.75)}
    if method in ("LCN", "ALCN") and name == "PDBbind":
        choices["model.head_layers"] = range(5)
    return grid(choices)


def trees_of(method: str, depths: Iterable[int]) -> list[dict[str, Any]]:
    others = TAO_CANDIDATES if method == "TAO" else [{}]
    return [{"model.max_depth": depth, **other} for depth in depths for other in others]


def seeds(count: int) -> list[dict[str, Any]]:
    return grid({"seed": range(count)})
