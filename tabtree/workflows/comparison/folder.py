"""A comparison's folder: the trials that are done, so that it resumes, and its table."""

import json
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from tabtree._utils.files import OutputKind, replacing, require_replaceable, write_json
from tabtree.data.files.training_data import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import InputError
from tabtree.workflows.comparison.rounds import Attempt
from tabtree.workflows.comparison.trials import Trial

_TRIALS = OutputKind("the trials of `tabtree compare`", rb'\{\s*"digest":')
_TABLE = OutputKind("a table of `tabtree compare`", rb"model,[^,]+,[^,]+_deviation,")


class ComparisonFolder:
    """Opens or makes the folder of `compare --workdir`. It refuses one that holds anything else.

    Args:
        path: The folder.
        loaded: The user's rows. With `folds` and `seed`, they must be those of the saved trials.
        folds: The rows that train and are held out, for each fold.
        seed: The seed of every fit.
    """

    def __init__(self, path: Path, loaded: TrainingData, folds: list[Fold], seed: int) -> None:
        self._path, self._file = path, path / "trials.json"
        inputs = loaded.inputs
        if isinstance(inputs, pd.DataFrame):  # whose pickle depends on how it lies in memory
            inputs = list(inputs), pd.util.hash_pandas_object(inputs, index=False).to_numpy()
        targets = pd.DataFrame(loaded.targets).to_csv()
        digest = joblib.hash([inputs, targets, loaded.task, loaded.weights, folds, seed])
        self._saved: dict[str, Any] = {"digest": digest, "trials": {}}
        require_replaceable(self._file, _TRIALS, flag="--workdir")
        require_replaceable(path / "table.csv", _TABLE, flag="--workdir")
        if self._file.exists():
            try:
                saved = json.loads(self._file.read_text("utf-8"))
                is_same, self._saved["trials"] = saved["digest"] == digest, dict(saved["trials"])
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{self._file} is damaged ({error!r}). Delete it.") from error
            if not is_same:
                raise InputError(
                    f"{path} holds a comparison on other rows, columns, folds or seed. Choose "
                    "another --workdir, or delete that folder."
                )
        path.mkdir(parents=True, exist_ok=True)
        write_json(self._file, self._saved)

    def remembering(self, attempt: Attempt, metric: str) -> Attempt:
        """Returns an `attempt` that saves its trials, and repeats none that has `metric`."""

        def once(name: str, fold: int, seconds: float) -> Trial | str:
            saved = self._saved["trials"].get(key := f"{name}/{fold}")
            if saved is not None and metric in saved["scores"]:
                return Trial(**saved)
            if isinstance(result := attempt(name, fold, seconds), Trial):
                self._saved["trials"][key] = result._asdict()
                write_json(self._file, self._saved)
            return result

        return once

    def write_table(self, summary: pd.DataFrame) -> Path:
        """Writes a `summarise` table as CSV, and returns its path."""
        named = summary.rename(columns={"deviation": f"{summary.columns[0]}_deviation"})
        with replacing(path := self._path / "table.csv") as temporary:
            named.to_csv(temporary)
        return path
