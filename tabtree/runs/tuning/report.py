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
from tabtree.runs.experiment import markdown_table

_SHOWN = 10  # trials in table.md; trials.csv has all


class Trial(NamedTuple):
    settings: dict[str, Any]  # what the search chose
    job: Job
    scores: Mapping[str, float] = {}  # on the validation rows
    cost: float = math.inf
    seconds: float = math.nan
    error: str = ""

    def value_of(self, key: str) -> Any:
        value: Any = self.job.config.decisive()
        for part in key.split("."):
            value = value.get(part) if value else None
        return frozen(value)


def write_outcome(
    folder: Path,
    space: Mapping[str, str],
    metric: str,
    trials: list[Trial],
    best: Trial,
    best_values: Mapping[str, Any],
    test: Mapping[str, float],
) -> str:
    """Returns the text of table.md."""
    lines = [
        {"trial": number, **{key: trial.value_of(key) for key in space}}
        | {f"validation_{name}": score for name, score in trial.scores.items()}
        | {
            "seconds": trial.seconds,
            "folder": f"runs/{trial.job.folder.name}",
            "error": trial.error,
        }
        for number, trial in enumerate(trials)
    ]
    winner = trials.index(best)
    summary = {"trial": winner, "folder": lines[winner]["folder"], "settings": best.settings}
    scores = {"validation": best.scores} | ({"test": test} if test else {})
    write_json(folder / "best.json", summary | {"metric": metric, "metrics": scores})

    ranked = sorted((own for own in enumerate(trials) if not own[1].error), key=lambda t: t[1].cost)
    rows = [[n, *map(own.value_of, space), f"{own.scores[metric]:.4f}"] for n, own in ranked]
    header = ["trial", *(key.removeprefix("model.") for key in space), f"validation {metric}"]
    names = list(best.scores)
    parts = [
        [part, *(f"{own.get(n, math.nan):.4f}" for n in names)] for part, own in scores.items()
    ]
    failures = [
        f"- Trial {n}: {for_markdown(own.error)}" for n, own in enumerate(trials) if own.error
    ]
    model = folder / "runs" / best.job.folder.name / "model.safetensors"
    blocks = [
        f"## The best of {len(trials)} trials",
        markdown_table([header, *rows[:_SHOWN]]),
        "Trial 0 is the config as it stands. The space: "
        + ", ".join(f"`{key}={text}`" for key, text in space.items()),
        f"## The winner, trial {winner}",
        markdown_table([["", *names], *parts]),
        f"Its model is {model}. To run it again:",
        f"    tabtree run {folder / 'best.py'}",
        *(["## Failed", "\n".join(failures)] if failures else []),
    ]
    text = "\n\n".join(blocks) + "\n"
    plain = pprint.pformat(
        json.loads(json.dumps(frozen(best_values), default=str)), sort_dicts=False
    )
    config = f'"""The best settings by validation {metric}."""\n\n\ndef get_config():\n    return '
    contents = {
        "trials.csv": pd.DataFrame(lines).map(for_csv).to_csv(index=False, lineterminator="\n"),
        "best.py": config + plain.replace("\n", "\n" + " " * 11) + "\n",
        "table.md": text,
    }
    for name, content in contents.items():
        with replacing(folder / name) as temporary:
            temporary.write_text(content, "utf-8")
    return text
