"""One decision tree, from scikit-learn."""

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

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
    """Holds the settings of the decision tree.

    Attributes:
        max_depth: The greatest depth of the tree. None grows it until its leaves are pure.
    """

    max_depth: Count | None = None

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"max_depth": "1..20"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a tree for each label, and returns their arrays."""

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        estimator = DecisionTreeClassifier if task.gives_probabilities else DecisionTreeRegressor
        return as_arrays([estimator(max_depth=config.max_depth, random_state=seed).fit(*train)], 1)

    return fit_outputs(fit_one, problem, as_matrix)


predict = predict_mean
