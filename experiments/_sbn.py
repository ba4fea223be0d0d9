"""An SBN's teacher, which its model file keeps only in part."""

from collections.abc import Callable
from typing import Any

from tabtree.data.encoding.design_matrix import DesignMatrix
from tabtree.models.sbn.teacher import fit_teacher
from tabtree.runs.experiment import Run


def teacher_of(run: Run) -> tuple[Any, Callable[[Any], Any]]:
    """The same teacher, grown again from the run's seed; and what turns rows into its features."""
    as_features = DesignMatrix.of(run.model.encoder).scaled
    examples = as_features(run.train.inputs), run.model.target_encoder.encode(run.train.targets)
    return fit_teacher(*examples, None, run.model.config, run.seed), as_features
