"""A neural decision forest against a softmax, on one LeNet (Kontschieder et al., 2015)."""

from tabtree.experiments._dndf import ALL_TREES, STOPPING, UNTIL_NO_GAIN, one_tree_a_step
from tabtree.runs.experiment import Budget, Cell, Experiment, Table, config, grid

QUICK = {"data.name": "sklearn/digits", "data.protocol": None, "model.backbone": "mlp"}
N_SEEDS = {"quick": 2, "cpu": 1, "paper": 10}
SIZES = "The paper's sizes were not available to us. We use ten trees of depth 5."
DEPARTURES = {
    "quick": [
        "The data is scikit-learn's digits, and the network an MLP. Two seeds, eight epochs."
    ],
    "cpu": ["One seed.", SIZES, STOPPING, ALL_TREES],
    "paper": [SIZES, STOPPING],
}


def get_experiment(budget: Budget) -> Experiment:
    training = QUICK if budget == "quick" else UNTIL_NO_GAIN
    methods = {
        "Forest": config("dndf/mnist") | training,
        "Softmax": config("dndf/mnist_softmax") | training,
    }
    if budget == "paper":
        methods["Forest, one tree a step"] = one_tree_a_step(methods["Forest"])
    row, published = ("Digits", {}) if budget == "quick" else ("MNIST", {"Forest": 0.70})
    seeds = grid({"seed": range(N_SEEDS[budget])})
    cells = [
        Cell(row, column, settings, seeds, metric="error", published=published.get(column))
        for column, settings in methods.items()
    ]
    notes = ["The published figure is quoted second-hand. 0.01 is one image."] if published else []
    return Experiment([Table("Test error in %", cells, digits=2)], DEPARTURES[budget], notes)
