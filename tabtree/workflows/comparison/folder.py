"""A comparison's folder: the trials that are done, so that it resumes, and its table."""

import json
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from tabtree._utils.files import replacing, write_json
from tabtree.data.files.for_fitting import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import InputError
from tabtree.workflows.comparison.rounds import Attempt
from tabtree.workflows.comparison.trials import Trial


class ComparisonFolder:
    def __init__(self, path: Path, loaded: TrainingData, folds: list[Fold], seed: int) -> None:
        self._path, self._file = path, path / "trials.json"
        inputs = loaded.inputs
        if isinstance(inputs, pd.DataFrame):  # whose pickle depends on how it lies in memory
            inputs = list(inputs), pd.util.hash_pandas_object(inputs, index=False).to_numpy()
        targets = pd.DataFrame(loaded.targets).to_csv()
        digest = joblib.hash([inputs, targets, loaded.task, loaded.weights, folds, seed])
        self._saved: dict[str, Any] = {"digest": digest, "trials": {}}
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
        elif path.exists() and (path.is_file() or (path / "table.csv").exists()):
            raise InputError(f"{path} holds something else. Choose another --workdir.")
        path.mkdir(parents=True, exist_ok=True)
        write_json(self._file, self._saved)

    def remembering(self, attempt: Attempt, metric: str) -> Attempt:
        """A failure is tried again, and so is a trial that lacks `metric`."""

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
        named = summary.rename(columns={"deviation": f"{summary.columns[0]}_deviation"})
        with replacing(path := self._path / "table.csv") as temporary:
            named.to_csv(temporary)
        return path
