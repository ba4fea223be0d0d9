"""What a search leaves beside its runs: the table of trials, and the best config."""

import json
import math
import pprint
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tabtree._utils.escaping import for_csv, for_markdown
from tabtree._utils.files import replacing, write_json
from tabtree._utils.settings import frozen
from tabtree.runs.execution.jobs import Job
from tabtree.runs.execution.runner import describe_stale
from tabtree.runs.experiment import markdown_table
from tabtree.runs.tables.report import Summary

_N_SHOWN = 10  # trials in table.md; trials.csv has all


class Trial(NamedTuple):
    """Holds one trial of a search.

    Attributes:
        settings: What the search chose, by dotted keys.
        job: Its run.
        scores: Its scores on the validation rows.
        cost: The searched score, signed so that lower is better. Infinite if it failed.
        seconds: The time that its fit took.
        error: Why it failed, or empty.
        stale: Why its scores may not be what today's code would give, or empty.
    """

    settings: dict[str, Any]
    job: Job
    scores: Mapping[str, float] = {}
    cost: float = math.inf
    seconds: float = math.nan
    error: str = ""
    stale: str = ""

    def value_of(self, key: str) -> Any:
        """Returns the value of a dotted key in its run, whether the search chose it or not."""
        value: Any = self.job.config.result_settings()
        for part in key.split("."):
            value = value.get(part) if value else None
        return frozen(value)


class SearchResult(NamedTuple):
    """Holds the end of a search.

    Attributes:
        space: The values of each searched setting, as they are typed.
        metric: The validation score that chose the winner.
        trials: Every trial, in order.
        winner: The number of the best.
        config: The winner's nested settings.
        test_scores: The winner's scores on the test rows, if there are any.
    """

    space: Mapping[str, str]
    metric: str
    trials: list[Trial]
    winner: int
    config: Mapping[str, Any]
    test_scores: Mapping[str, float]

    def write(self, folder: Path) -> Summary:
        """Writes table.md, trials.csv, best.json and best.py into the search's folder."""
        best = self.trials[self.winner]
        scores = {"validation": best.scores}
        if self.test_scores:
            scores["test"] = self.test_scores
        stale = describe_stale(trial.stale for trial in self.trials)
        best_json = {
            "trial": self.winner,
            "folder": f"runs/{best.job.name}",
            "settings": best.settings,
            "metric": self.metric,
            "metrics": scores,
            "stale": bool(stale),
        }
        write_json(folder / "best.json", best_json)
        contents = {
            "trials.csv": self._trials_csv(),
            "best.py": self._config_file(is_stale=bool(stale)),
            "table.md": self._markdown(folder, scores, stale),
        }
        for name, content in contents.items():
            with replacing(folder / name) as temporary:
                temporary.write_text(content, "utf-8")
        return Summary(contents["table.md"], stale=tuple(stale))

    def _trials_csv(self) -> str:
        lines = [
            {
                "trial": number,
                **{key: trial.value_of(key) for key in self.space},
                **{f"validation_{name}": score for name, score in trial.scores.items()},
                "seconds": trial.seconds,
                "folder": f"runs/{trial.job.name}",
                "error": trial.error,
                "stale": trial.stale,
            }
            for number, trial in enumerate(self.trials)
        ]
        return pd.DataFrame(lines).map(for_csv).to_csv(index=False, lineterminator="\n")

    def _config_file(self, is_stale: bool) -> str:
        plain = json.loads(json.dumps(frozen(self.config), default=str))
        literal = pprint.pformat(plain, sort_dicts=False).replace("\n", "\n" + " " * 11)
        remark = ", among scores that are stale" if is_stale else ""
        docstring = f'"""The best settings by validation {self.metric}{remark}."""'
        return f"{docstring}\n\n\ndef get_config():\n    return {literal}\n"

    def _markdown(
        self, folder: Path, scores: Mapping[str, Mapping[str, float]], stale: list[str]
    ) -> str:
        best = self.trials[self.winner]

        def figure(value: float, trial: Trial) -> str:
            return f"{value:.4f} [stale]" if trial.stale else f"{value:.4f}"

        finished = [(number, trial) for number, trial in enumerate(self.trials) if not trial.error]
        finished.sort(key=lambda pair: pair[1].cost)
        names = [key.removeprefix("model.") for key in self.space]
        trial_rows = [
            [number, *map(trial.value_of, self.space), figure(trial.scores[self.metric], trial)]
            for number, trial in finished[:_N_SHOWN]
        ]
        part_rows = [
            [part, *(figure(values.get(name, math.nan), best) for name in best.scores)]
            for part, values in scores.items()
        ]
        model_file = folder / "runs" / best.job.name / "model.safetensors"
        space = ", ".join(f"`{key}={text}`" for key, text in self.space.items())
        blocks = [
            f"## The best of {len(self.trials)} trials",
            markdown_table([["trial", *names, f"validation {self.metric}"], *trial_rows]),
            f"Trial 0 is the config as it stands. The space: {space}",
            f"## The winner, trial {self.winner}",
            markdown_table([["", *best.scores], *part_rows]),
            f"Its model is {model_file}. To run it again:",
            f"    tabtree run {folder / 'best.py'}",
        ]
        failures = [
            f"Trial {number}: {for_markdown(trial.error)}"
            for number, trial in enumerate(self.trials)
            if trial.error
        ]
        for title, items in {"Stale": stale, "Failed": failures}.items():
            if items:
                blocks += [f"## {title}", "\n".join(f"- {item}" for item in items)]
        return "\n\n".join(blocks) + "\n"
