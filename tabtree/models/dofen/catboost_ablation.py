"""The paper's ablation in which a fitted CatBoost, not a shuffle, picks each tree's columns."""

import json
import tempfile
from pathlib import Path

import numpy as np

from tabtree.errors import InputError, import_optional
from tabtree.layers.features import numeric_features
from tabtree.training.batches import gather
from tabtree.training.problem import Problem


def catboost_trees(problem: Problem, m: int, depth: int, seed: int) -> np.ndarray:
    """Fits CatBoost, and gives tree i the columns of CatBoost's i-th oblivious tree.

    Each use of a column takes its next condition, starting over once all m × depth are taken.

    Args:
        problem: The task and the encoded training rows.
        m: The number of trees per column.
        depth: The number of conditions in a tree.
        seed: CatBoost's seed.

    Returns:
        The numbers of each tree's conditions, as [trees, depth], in the place of the shuffle π.
    """
    n_trees, per_column = m * problem.layout.n_columns, m * depth
    splits = [columns for columns in _split_columns(problem, n_trees, depth, seed) if columns]
    if not splits:
        raise InputError("CatBoost found no split on these rows. Use column_choice='random'.")
    # CatBoost may stop a tree early; its columns then repeat down to the full depth.
    columns = np.resize([np.resize(tree, depth) for tree in splits], (n_trees, depth))
    conditions = np.empty(columns.shape, np.int32)
    for column in np.unique(columns):
        uses = columns == column
        conditions[uses] = column * per_column + np.arange(uses.sum()) % per_column
    return conditions


def _split_columns(problem: Problem, n_trees: int, depth: int, seed: int) -> list[list[int]]:
    catboost = import_optional("catboost", "baselines", "column_choice='catboost'")
    inputs, targets, weights = gather(problem.train, slice(None))
    # Category codes go in as numbers, so that every split is on exactly one column.
    parts = [np.asarray(numeric_features(inputs, problem.layout)), inputs.get("categorical")]
    features = np.hstack([part for part in parts if part is not None])
    loss = "RMSE" if problem.task.n_outputs == 1 else "MultiRMSEWithMissingValues"
    if targets.ndim == 1:  # class numbers
        loss = "Logloss" if problem.task.n_outputs == 2 else "MultiClass"
    options = {"iterations": n_trees, "depth": depth, "loss_function": loss, "random_seed": seed}
    teacher = catboost.CatBoost({**options, "verbose": False, "allow_writing_files": False})
    try:
        teacher.fit(features, targets, sample_weight=weights)
    except catboost.CatBoostError as error:
        raise InputError(f"CatBoost could not choose the columns: {error}") from error
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "trees.json"
        teacher.save_model(str(dump), format="json")
        trees = json.loads(dump.read_text("utf-8"))["oblivious_trees"]
    return [[split["float_feature_index"] for split in tree["splits"] or ()] for tree in trees]
