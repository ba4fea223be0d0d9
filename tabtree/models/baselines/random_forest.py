"""A random forest, from scikit-learn."""

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from tabtree._utils.settings import Count, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.models.baselines.shared.outputs import Table, fit_outputs
from tabtree.models.baselines.shared.tree_arrays import as_arrays, predict_mean
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(SteplessConfig):
    """Holds the settings of the random forest.

    Attributes:
        n_trees: The number of trees.
        max_depth: The greatest depth of a tree. None grows it until its leaves are pure.
    """

    n_trees: Count = 100
    max_depth: Count | None = None

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"n_trees": "100,200,500", "max_depth": "3..20,none"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a forest for each label, and returns their trees as arrays."""

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        estimator = RandomForestClassifier if task.gives_probabilities else RandomForestRegressor
        forest = estimator(config.n_trees, max_depth=config.max_depth, random_state=seed, n_jobs=-1)
        return as_arrays(forest.fit(*train).estimators_, 1 / config.n_trees)

    return fit_outputs(fit_one, problem, as_matrix)


predict = predict_mean
