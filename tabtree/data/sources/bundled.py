"""The small data sets inside scikit-learn, which need no download."""

from functools import partial

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.splits import random_split

_SETS: dict[str, tuple[TaskKind, str]] = {
    "breast_cancer": ("classification", "W. Wolberg, N. Street, O. Mangasarian (UCI)"),
    "diabetes": ("regression", "B. Efron, T. Hastie, I. Johnstone, R. Tibshirani"),
    "digits": ("classification", "E. Alpaydin, C. Kaynak (UCI)"),
    "iris": ("classification", "R. A. Fisher"),
    "wine": ("classification", "M. Forina et al. (UCI)"),
}


def _parse(name: str, task: TaskKind) -> Dataset:
    from sklearn import datasets

    features, targets = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    return Dataset(
        features, targets.to_numpy(), task, {"random": partial(random_split, len(features))}
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for scikit-learn's sets."""
    return [
        Entry(f"sklearn/{name}", task, credit, partial(_parse, name, task))
        for name, (task, credit) in _SETS.items()
    ]
