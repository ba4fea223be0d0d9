"""What an experiment file describes: tables whose cells are sets of runs.

Settings are dictionaries with the dotted keys of `--config.KEY`, so they combine with `|`.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse

from tabtree._utils.escaping import for_markdown
from tabtree.errors import InputError
from tabtree.runs.config_files import read_config, with_value

__all__ = [
    "Budget",
    "Cell",
    "Experiment",
    "Run",
    "Section",
    "Table",
    "config",
    "default_search",
    "defaults_of",
    "grid",
    "markdown_table",
    "random_search",
]

Budget = Literal["quick", "cpu", "paper"]
Settings = Mapping[str, Any]
_GROUPS = ("data", "model")


class Run(NamedTuple):
    """What a cell's `measure` gets. Each part has `inputs` and `targets`, or is None."""

    model: Any  # a TrainedModel
    seed: int
    train: Any
    validation: Any
    test: Any


@dataclass(frozen=True)
class Cell:
    """The mean and deviation of a test score over `repeats`, each laid over `settings`.

    With a `search`, each split of the data chooses its own candidate, on its validation rows and
    with the first of its repeats. With `inner_folds`, it chooses by cross-validation instead.
    """

    row: str
    column: str
    settings: Settings
    repeats: Sequence[Settings] = ({},)
    search: Sequence[Settings] = ()
    inner_folds: int = 0
    # A test score (by default accuracy or R²), another part's as in "train_auc", "error" (in %),
    # "seconds" (of the fit), a scorer of scikit-learn's, or a key of what `measure` returns.
    metric: str | None = None
    published: float | tuple[float, float] | None = None  # a mean, and perhaps its deviation
    # Gives a dictionary of JSON. It runs where the run does, and its result is kept.
    measure: Callable[[Run], dict[str, Any]] | None = None


@dataclass(frozen=True)
class Table:
    title: str
    cells: Sequence[Cell]
    mean: bool = False  # adds each column's mean over the rows that all columns have
    published_means: Mapping[str, float] = field(default_factory=dict)  # by column
    digits: int = 3
    figure: bool = True
    # Further columns, of published figures for methods that are not run: by column, then by row.
    quoted: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # Where the rivals are, to rank them and mark the best. None if the cells do not compete.
    methods: Literal["columns", "rows"] | None = "columns"


class Section(NamedTuple):
    title: str
    text: str  # Markdown
    figure: Any = None  # from matplotlib


@dataclass(frozen=True)
class Experiment:
    tables: Sequence[Table]
    departures: Sequence[str] = ()  # from the paper's protocol
    notes: Sequence[str] = ()
    # Gets a frame with the columns of runs.csv, and `measured`.
    sections: Callable[[Any], Iterable[Section]] | None = None


def config(name: str) -> dict[str, Any]:
    """The settings of a packaged config, or of a .py file."""
    return dotted(read_config(name, {}))


def defaults_of(estimator: Any, sparse: bool = False) -> dict[str, Any]:
    """An estimator's model and settings. "auto" is as for a table, or sparse rows."""
    from tabtree.core.contract import find_model
    from tabtree.data.examples import Examples

    rows = Examples(scipy.sparse.eye_array(1) if sparse else None, np.zeros(1))
    name, own = estimator._model_and_settings(rows)
    usual = {field.name: field.default for field in dataclasses.fields(find_model(name).Config)}
    return {"model_name": name} | {f"model.{k}": v for k, v in own.items() if v != usual[k]}


def grid(choices: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination, as in `grid({"model.depth": [3, 4], "seed": range(5)})`."""
    if texts := [key for key, values in choices.items() if isinstance(values, str)]:
        raise InputError(f"Give {texts[0]!r} a list of values, not one text.")
    combinations = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in combinations]


def random_search(space: Mapping[str, Any], n: int, seed: int = 0) -> list[dict[str, Any]]:
    """`n` draws. Each value is a list to choose from, or a distribution of `scipy.stats`."""
    from sklearn.model_selection import ParameterSampler

    return [
        {
            key: value.item() if isinstance(value, np.generic) else value
            for key, value in one.items()
        }
        for one in ParameterSampler(dict(space), n, random_state=seed)
    ]


def default_search(settings: Settings, n: int, seed: int = 0) -> list[dict[str, Any]]:
    """Up to `n` different draws from the space that `tabtree tune` has for this model."""
    from tabtree.runs.choices import dimension
    from tabtree.runs.config import resolve
    from tabtree.runs.tuning.proposals import Proposer

    texts = resolve(nested({"data.name": "sklearn/wine"}, settings)).model.search_space()
    proposer = Proposer({f"model.{key}": dimension(key, own) for key, own in texts.items()}, seed)
    draws: list[dict[str, Any]] = []
    while len(draws) < n and (found := proposer.ask(lambda own: None if own in draws else own)):
        draws.append(found[1])  # it is told no score, so it draws at random
    return draws


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. Cells are plain text, unless wholly **bold** or `code`."""
    texts = [[_markdown_cell(str(cell)) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in texts)


def _markdown_cell(text: str) -> str:
    if re.fullmatch(r"`[^`|\n\r]+`", text):
        return text
    bold = re.fullmatch(r"\*\*(.+)\*\*", text)
    return f"**{for_markdown(bold[1])}**" if bold else for_markdown(text)


def dotted(settings: Settings) -> dict[str, Any]:
    """{"model": {"depth": 3}} → {"model.depth": 3}. Keys that are dotted already stay."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_group = key in _GROUPS and isinstance(value, Mapping)
        flat |= {f"{key}.{name}": v for name, v in value.items()} if is_group else {key: value}
    return flat


def nested(*layers: Settings) -> dict[str, Any]:
    """As a config file would give them, with each layer over those before it. The seed is 0."""
    values: dict[str, Any] = {"seed": 0, "data": {}, "model": {}}
    for key, value in (item for layer in layers for item in dotted(layer).items()):
        values = with_value(values, key, value)
    return values
