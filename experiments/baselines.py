"""Whether our versions of the papers' baselines are as strong as published ones."""

from collections.abc import Iterator
from typing import Any

from tabtree.experiments._networks import TABLE_NETWORKS
from tabtree.experiments._treeg import ATTENTION_ON_CITATIONS, BGNN, NETWORK_TRAINING
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

MAGIC = {"data.name": "tabular_benchmark/clf_num/MagicTelescope"}
MAGIC_AUCS = {"ResNet": 0.938, "FT-Transformer": 0.936, "Trompt": 0.942}
NOTES = [
    "MagicTelescope: the AUCs are PyTorch Frame's, after a search and on a split of its own. "
    "TabM's accuracy is its authors', after a search. HGBT is scikit-learn's own.",
    "Bace: Lee and Jaakkola (2020). Cora: Bechler-Speicher et al. (2024), second-hand. GraphSAGE: "
    "Errica et al. (2020), on the same folds.",
    "We have no figure for XGraphBoost, which stands beside the GCN inside it, or for the random "
    "walk kernel.",
]
SEARCHED = "The only searches are of the single trees' settings."
FEWER = "Fewer seeds and splits. Of the networks for tables, only ResNet and TabM run."


def get_experiment(budget: Budget) -> Experiment:
    if budget == "quick":
        names = "tabm", "tao", "graphsage", "wl_kernel"
        cells = [Cell(name, "Accuracy", config(f"baselines/{name}")) for name in names]
        table = Table("Ours", cells, methods=None)
        return Experiment([table], ["Small models, on bundled and generated sets."])
    cells = [*on_tables(budget), *on_molecules(budget), *on_graphs(budget)]
    table = Table("Ours beside the published figure", cells, figure=False, methods=None)
    return Experiment([table], [SEARCHED] if budget == "paper" else [FEWER, SEARCHED], NOTES)


def make_cell(
    title: str, settings: dict[str, Any], repeats: list[dict[str, Any]], **options: Any
) -> Cell:
    """Returns a cell whose metric is the last word of its title."""
    metric = title.rpartition(" ")[2].lower()
    row = f"{settings['model_name']}: {title}"
    return Cell(row, "Score", settings, repeats, metric=metric, **options)


def repeats_of(key: str, n_on_cpu: int, budget: Budget) -> list[dict[str, Any]]:
    return grid({key: range(10 if budget == "paper" else n_on_cpu)})


def on_tables(budget: Budget) -> Iterator[Cell]:
    seeds = repeats_of("seed", 1, budget)
    for name, settings in TABLE_NETWORKS.items():
        if budget == "paper" or name in ("ResNet", "TabM"):
            published = MAGIC_AUCS.get(name)
            yield make_cell("MagicTelescope, AUC", MAGIC | settings, seeds, published=published)
    tabm = MAGIC | TABLE_NETWORKS["TabM"]
    yield make_cell("MagicTelescope, accuracy", tabm, seeds, published=0.862)
    yield make_cell("MagicTelescope, AUC", MAGIC | {"model_name": "hgbt"}, seeds)


def on_molecules(budget: Budget) -> Iterator[Cell]:
    seeds, bace = repeats_of("seed", 1, budget), {"data.name": "lcn_splits/bace"}
    depths = {"model.max_depth": range(2, 13, 1 if budget == "paper" else 2)}
    sparsity = {"model.c": (0.01, 0.1, 1.0), "model.balance_classes": (False, True)}
    for name, search, published in (
        ("tao", grid(depths | sparsity), (0.734, 0.0)),
        ("hhcart", grid(depths), (0.545, 0.016)),
    ):
        settings = bace | {"model_name": name}
        yield make_cell("Bace, AUC", settings, seeds, search=search, published=published)


def on_graphs(budget: Budget) -> Iterator[Cell]:
    seeds, splits = repeats_of("seed", 3, budget), repeats_of("data.split", 3, budget)
    cora = NETWORK_TRAINING | ATTENTION_ON_CITATIONS | {"data.name": "planetoid/cora"}
    for name, published in (("gat", 0.830), ("gatv2", 0.831)):
        yield make_cell("Cora, accuracy", cora | {"model_name": name}, seeds, published=published)
    county = NETWORK_TRAINING | {"data.name": "county/unemployment", "model.dropout": 0.0}
    for settings in ({"model_name": "gat"}, {"model_name": "bgnn", **BGNN}):
        yield make_cell("County, RMSE", county | settings, splits)

    proteins = NETWORK_TRAINING | {"data.name": "errica/PROTEINS", "model.n_layers": 3}
    for name, figure in (("graphsage", (0.730, 0.045)), ("gcn", None), ("xgraphboost", None)):
        settings = proteins | {"model_name": name, "model.schedule": "cosine"}
        yield make_cell("PROTEINS, accuracy", settings, splits, published=figure)
    for name in ("wl_kernel", "rw_kernel"):
        yield make_cell("NCI1, accuracy", {"data.name": "errica/NCI1", "model_name": name}, splits)
