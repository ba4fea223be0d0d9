"""The methods that both TREE-G tables compare."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tabtree.runs.experiment import Budget, Cell, grid

# The largest walk length d and ancestor distance a that each variant may use.
VARIANTS = {"TREE-G": (2, 2), "a = 0": (2, 0), "d = a = 0": (0, 0)}
NETWORKS = {"GCN": "gcn", "GIN": "gin", "GAT": "gat", "GATv2": "gatv2", "GraphSAGE": "graphsage"}
KERNELS = {"WL kernel": "wl_kernel", "RW kernel": "rw_kernel"}
NETWORK_TRAINING = {"model.epochs": 1000, "model.restore_best": True, "model.width": 32}
# As in Veličković et al. (2018), whose features are bags of words.
ATTENTION_ON_CITATIONS = {
    "model.width": 64,
    "model.unit_sums": True,
    "model.optimiser": "adam_l2",
    "model.weight_decay": 5e-4,
    "model.patience": 100,
}
# Its authors take up to 200 rounds of 10 steps, and stop after 10 rounds without gain.
BGNN = {"model.epochs": 2000, "model.patience": 100, "model.width": 64}
COMMON_DEPARTURES = [
    "Trees have at most 10 leaves, as in the authors' code, and split on histograms. Multiclass "
    "boosting uses a softmax.",
    "The baselines are our implementations. The networks keep the best of their 1,000 epochs on "
    "the validation rows.",
]
COMMON_NOTES = ["The published figures come from results indexes, and have no deviations."]


class Method(NamedTuple):
    """Holds a method's settings, and the candidates of its search."""

    settings: dict[str, Any]
    search: Sequence[dict[str, Any]]


def tree_methods(trees: dict[str, Any], budget: Budget) -> dict[str, Method]:
    """Returns TREE-G and its ablations, which choose d and a. Only `paper` chooses the rounds."""
    methods = {}
    for column, (max_length, max_distance) in VARIANTS.items():
        largest = {"model.max_walk_length": max_length, "model.max_ancestor_distance": max_distance}
        choices: dict[str, Any] = {key: range(value + 1) for key, value in largest.items()}
        choices["model.n_rounds"] = (20, 50) if budget == "paper" else (50,)
        methods[column] = Method(trees | largest, () if budget == "quick" else grid(choices))
    return methods


def network_methods(
    names: dict[str, str], settings: dict[str, Any], budget: Budget
) -> dict[str, Method]:
    """Returns graph networks, by column. Only `paper` searches their sizes."""
    sizes = grid({"model.n_layers": (2, 3, 5), "model.width": (32, 64)})
    return {
        column: Method(
            {"model_name": name, **NETWORK_TRAINING, **settings}, sizes if budget == "paper" else ()
        )
        for column, name in names.items()
    }


def kernel_methods(budget: Budget) -> dict[str, Method]:
    """Returns the graph kernels, which choose their SVM's C."""
    search = () if budget == "quick" else grid({"model.c": (0.1, 1, 10, 100, 1000)})
    return {column: Method({"model_name": name}, search) for column, name in KERNELS.items()}


def subset(methods: dict[str, str], columns: Collection[str]) -> dict[str, str]:
    """Returns some of a table of models' names."""
    return {column: name for column, name in methods.items() if column in columns}


def row_of_cells(
    row: str,
    methods: dict[str, Method],
    repeats: Sequence[dict[str, Any]],
    published: dict[str, float],
    **options: Any,
) -> list[Cell]:
    """Returns each method's cell on TREE-G's data set. `options` are further fields of `Cell`."""
    trees = methods["TREE-G"].settings
    data = {key: value for key, value in trees.items() if key.startswith("data.")}

    def differing(settings: dict[str, Any]) -> Sequence[dict[str, Any]]:
        """Unless it draws features, TREE-G is the same under every seed."""
        is_fixed = settings["model_name"] == "treeg" and "model.feature_share" not in settings
        return repeats[:1] if is_fixed and "seed" in repeats[0] else repeats

    return [
        Cell(
            row,
            column,
            data | settings,
            differing(settings),
            search,
            published=published.get(column),
            **options,
        )
        for column, (settings, search) in methods.items()
    ]
