"""The five methods that both TREE-G tables compare."""

from collections.abc import Sequence
from typing import Any

from tabtree.runs.experiment import Budget, Cell, grid

# The largest walk length d and ancestor distance a that each variant may use.
VARIANTS = {"TREE-G": (2, 2), "a = 0": (2, 0), "d = a = 0": (0, 0)}
NETWORKS = {"GCN": "gcn", "GIN": "gin"}
COMMON_DEPARTURES = [
    "Trees have at most 10 leaves, as in the authors' code, and split on histograms. Multiclass "
    "boosting uses a softmax.",
    "GCN and GIN are our own, and keep their best epoch on the validation rows.",
]
COMMON_NOTES = ["The published figures come from results indexes, and have no deviations."]


def row_of_cells(
    row: str,
    trees: dict[str, Any],
    networks: dict[str, Any],
    repeats: Sequence[dict[str, Any]],
    budget: Budget,
    published: dict[str, float],
    **options: Any,
) -> list[Cell]:
    """`trees` and `networks` are the two families' settings. Only `paper` searches."""
    data = {key: value for key, value in trees.items() if key.startswith("data.")}
    methods = {}
    for column, (length, distance) in VARIANTS.items():
        own: dict[str, Any] = {
            "model.max_walk_length": length,
            "model.max_ancestor_distance": distance,
        }
        choices = {key: range(most + 1) for key, most in own.items()} | {"model.n_rounds": (20, 50)}
        methods[column] = trees | own, grid(choices)
    for column, name in NETWORKS.items():
        own = {"model_name": name, "model.restore_best": True, **networks}
        if budget == "paper":
            own["model.epochs"] = 1000
        methods[column] = data | own, grid({"model.n_layers": (2, 3, 5), "model.width": (32, 64)})
    return [
        Cell(
            row,
            column,
            settings,
            repeats,
            search if budget == "paper" else (),
            published=published.get(column),
            **options,
        )
        for column, (settings, search) in methods.items()
    ]
