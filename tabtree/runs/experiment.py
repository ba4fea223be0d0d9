"""What an experiment file describes: tables whose cells are sets of runs.

Settings are dictionaries with the dotted keys of `--config.KEY`, so they combine with `|`.

Example:
    >>> splits = grid({"data.split": range(10)})
    >>> cells = [
    ...     Cell("wine", name, {"model_name": name, "data.name": "sklearn/wine"}, splits)
    ...     for name in ("mlp", "random_forest")
    ... ]
    >>> experiment = Experiment([Table("Accuracy", cells)])
"""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import scipy.sparse

from tabtree._utils.escaping import for_markdown
from tabtree.errors import InputError
from tabtree.runs.config_files import flatten, merge, read_config

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tabtree.core.trained_model import TrainedModel
    from tabtree.data.examples import Examples
    from tabtree.estimators.base import Estimator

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


class Run(NamedTuple):
    """Holds a finished run, as a cell's `measure` gets it.

    Attributes:
        model: The trained model.
        seed: The run's seed.
        train: The training rows, with `inputs` and `targets`.
        validation: The validation rows, or None if the run has none.
        test: The test rows, or None if the run has none.
    """

    model: TrainedModel
    seed: int
    train: Examples
    # `Examples | None`. A measure knows which parts its runs have, so it need not check.
    validation: Any
    test: Any


Measure = Callable[[Run], Mapping[str, Any]]


@dataclass(frozen=True)
class Cell:
    """Describes one figure of a table: the mean and deviation of a score over some runs.

    Attributes:
        row: The name of its row.
        column: The name of its column.
        settings: What all of its runs share.
        repeats: For each run, the settings that are laid over those, such as a seed or a split.
        search: Candidates for `model_name` and `model.*`. Each split of the data chooses its own,
            on its validation rows and with the first of its repeats.
        inner_folds: If above 0, the search chooses by cross-validation with so many folds.
        metric: A test score, by default accuracy or R²; another part's, as in "train_auc";
            "error", in %; "seconds", of the fit; a scikit-learn scorer; or a key of what
            `measure` returns.
        published: The paper's figure: a mean, or a mean and its deviation.
        measure: A function from a `Run` to a dictionary of JSON. It is called where the run was
            trained, and its result is kept.
    """

    row: str
    column: str
    settings: Settings
    repeats: Sequence[Settings] = ({},)
    search: Sequence[Settings] = ()
    inner_folds: int = 0
    metric: str | None = None
    published: float | tuple[float, float] | None = None
    measure: Measure | None = None


@dataclass(frozen=True)
class Table:
    """Describes a table of scores.

    Attributes:
        title: Its title, which also names its figures and its LaTeX label.
        cells: Its cells, in the order of their rows and columns.
        mean: Whether a last row gives each column's mean, over the rows that all columns have.
        published_means: The paper's figures for that row, by column.
        digits: The decimal places of each score.
        figure: Whether to draw the table.
        quoted: Further columns, of published figures for methods that are not run: by column,
            and then by row.
        methods: Whether the methods that compete are the "columns" or the "rows". With None,
            nothing is ranked or bold.
        math: Whether `$...$` in the title and in the names of rows and columns is LaTeX's maths.
    """

    title: str
    cells: Sequence[Cell]
    mean: bool = False
    published_means: Mapping[str, float] = field(default_factory=dict)
    digits: int = 3
    figure: bool = True
    quoted: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    methods: Literal["columns", "rows"] | None = "columns"
    math: bool = False


class Section(NamedTuple):
    """Holds a further part of an experiment's report.

    Attributes:
        title: Its heading, which also names its figure's file.
        text: Its text, in Markdown.
        figure: A matplotlib figure, or None.
        is_first: Whether it comes before the experiment's tables, and not after them.
    """

    title: str
    text: str
    figure: Figure | None = None
    is_first: bool = False


@dataclass(frozen=True)
class Experiment:
    """Describes all that `tabtree reproduce` runs and reports.

    Attributes:
        tables: Its tables.
        departures: Sentences on how it departs from the paper's protocol.
        notes: Any other sentences that a reader of the tables needs.
        sections: A function from a frame of the runs to further sections. The frame has the
            columns of `runs.csv`; `metrics`, each part's scores; `measured`, what the cell's
            `measure` returned; and `history`, the learning curve as a list for each quantity.
    """

    tables: Sequence[Table]
    departures: Sequence[str] = ()
    notes: Sequence[str] = ()
    sections: Callable[[pd.DataFrame], Iterable[Section]] | None = None


def config(name: str) -> dict[str, Any]:
    """Reads a config.

    Args:
        name: A packaged config's name, or the path of a `.py` file.

    Returns:
        Its settings, with dotted keys.

    Example:
        >>> config("lcn/bace")["data.name"]
        'lcn_splits/bace'
    """
    return flatten(read_config(name, {}))


def defaults_of(estimator: Estimator, sparse: bool = False) -> dict[str, Any]:
    """Gives the settings with which a run trains what an estimator does.

    Args:
        estimator: One of tabtree's estimators, fitted or not.
        sparse: Whether its "auto" settings take their values for sparse rows, and not for a table.

    Returns:
        `model_name`, and the `model.*` settings that differ from the model's defaults.
    """
    from tabtree.core.contract import find_model
    from tabtree.data.examples import Examples

    rows = Examples(scipy.sparse.eye_array(1) if sparse else None, np.zeros(1))
    name, values = estimator._model_and_settings(rows)
    defaults = {field.name: field.default for field in dataclasses.fields(find_model(name).Config)}
    changed = {f"model.{key}": value for key, value in values.items() if value != defaults[key]}
    return {"model_name": name} | changed


def grid(choices: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Lists every combination of some settings' values.

    Args:
        choices: The values of each setting.

    Returns:
        A dictionary of settings for each combination.

    Example:
        >>> grid({"model.depth": [3, 4], "seed": [0]})
        [{'model.depth': 3, 'seed': 0}, {'model.depth': 4, 'seed': 0}]
    """
    for key, values in choices.items():
        if isinstance(values, str):
            raise InputError(f"Give {key!r} a list of values, not one text.")
    combinations = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in combinations]


def random_search(space: Mapping[str, Any], n: int, seed: int = 0) -> list[dict[str, Any]]:
    """Draws settings at random.

    Args:
        space: For each setting, a list to choose from or a distribution of `scipy.stats`.
        n: The number of draws.
        seed: The seed of the draws.

    Returns:
        A dictionary of settings for each draw.
    """
    from sklearn.model_selection import ParameterSampler

    def plain(value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    draws = ParameterSampler(dict(space), n, random_state=seed)
    return [{key: plain(value) for key, value in draw.items()} for draw in draws]


def default_search(settings: Settings, n: int, seed: int = 0) -> list[dict[str, Any]]:
    """Draws settings at random from the space that `tabtree tune` has for a model.

    Args:
        settings: `model_name`, and any settings that the space is centred on.
        n: The number of draws. A small space gives fewer, since no two are the same.
        seed: The seed of the draws.

    Returns:
        A dictionary of settings for each draw.
    """
    from tabtree.runs.choices import dimension
    from tabtree.runs.config import resolve
    from tabtree.runs.tuning.proposals import Proposer

    texts = resolve(merge({"data.name": "sklearn/wine"}, settings)).model.search_space()
    space = {f"model.{key}": dimension(key, text) for key, text in texts.items()}
    proposer = Proposer(space, seed)  # it is told no score, so it draws at random
    draws: list[dict[str, Any]] = []
    while len(draws) < n:
        proposal = proposer.ask(lambda draw: None if draw in draws else draw)
        if proposal is None:
            break
        draws.append(proposal[1])
    return draws


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """Formats a table as Markdown, aligned so that it reads in a terminal too.

    Args:
        rows: The header, and then the other rows. A cell is plain text, unless it is wholly
            `**bold**` or wholly in backticks.

    Returns:
        The table's lines, joined.
    """
    texts = [[_markdown_cell(str(cell)) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in texts)


def _markdown_cell(text: str) -> str:
    if re.fullmatch(r"`[^`|\n\r]+`", text):
        return text
    bold = re.fullmatch(r"\*\*(.+)\*\*", text)
    return f"**{for_markdown(bold[1])}**" if bold else for_markdown(text)
