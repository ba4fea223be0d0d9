"""Each of TREE-G's walk types is needed for its own task (Bechler-Speicher et al., 2024)."""

from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

WALK_TYPES = ("source", "cycle", "target", "target_source")
N_SPLITS = {"quick": 1, "cpu": 3, "paper": 10}


def get_experiment(budget: Budget) -> Experiment:
    splits, cells = grid({"data.split": range(N_SPLITS[budget])}), []
    for task in WALK_TYPES:
        base = config("treeg/walks") | {"data.name": f"synthetic/{task}_walks"}
        allowed: dict[str, tuple[str, ...]]
        allowed = {name: (name,) for name in WALK_TYPES if budget != "quick" or name == task}
        allowed["The other three"] = tuple(name for name in WALK_TYPES if name != task)
        if budget == "quick":
            base |= {"model.n_rounds": 15, "model.learning_rate": 0.3}
            allowed = {"Its own": allowed.pop(task), **allowed}
        cells += [
            Cell(f"Counting {task} walks", column, base | {"model.walk_types": types}, splits)
            for column, types in allowed.items()
        ]
    return Experiment(
        [Table("Accuracy, by the walk types allowed", cells, methods=None)],
        departures=[
            "The paper gives no generators, sizes or thresholds, so these are ours, in "
            "`data/sources/synthetic_graphs.py`.",
            *(["15 rounds at a learning rate of 0.3."] if budget == "quick" else []),
        ],
        notes=[
            "The paper's scores were not available to us. It reports that the matching type wins."
        ],
    )
