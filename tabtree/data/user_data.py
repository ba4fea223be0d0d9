"""A user's data in the place of a catalogue set: a file, or what a function returns."""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pydantic

from tabtree._utils.names import find
from tabtree._utils.settings import Options, changed_settings, no_options, settings
from tabtree.data import holdout
from tabtree.data.columns.type_inference import with_inferred_types
from tabtree.data.dataset import Dataset, count_rows, from_polars
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.examples import Examples, checked
from tabtree.data.files.for_fitting import read_for_fitting
from tabtree.data.files.options import ReadOptions, as_lines, as_separator
from tabtree.data.files.source import Source
from tabtree.data.files.targets import looks_like_classes
from tabtree.data.files.training_data import Choices
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError, listing, unknown


def _as_sequence(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _checked_lines(items: tuple[str, ...]) -> tuple[str, ...]:
    as_lines(items)
    return items


Text = Annotated[str, pydantic.Field(coerce_numbers_to_str=True)]  # a column may be a position
Texts = Annotated[tuple[Text, ...], pydantic.BeforeValidator(_as_sequence)]


@settings
class UserDataSettings:
    """How a run reads a user's file or function. Each setting but `options` is a flag of `fit`.

    A column is given by its name or, in a file, by its position from 0 or as "last".

    Attributes:
        target: The column to predict.
        task: The kind of prediction. By default it follows from the target's values.
        categorical: Columns to read as categories.
        numeric: Columns to read as numbers.
        ignore: Columns to leave out.
        group: The column whose values name groups of rows, which are held out whole.
        order_by: The column of dates or numbers by which the latest rows are held out.
        separator: The character between fields, or "tab" or "space".
        header: Whether a row of the file names the columns.
        encoding: The file's text encoding, such as "cp1251".
        decimal: The decimal mark.
        dates: Whether 01/02/2024 has its day or its month first.
        sheet: The sheet of a workbook.
        first_year: The first of the hundred years that a two-digit year may mean.
        missing: Further words that stand for a missing value.
        skip_lines: Lines to leave out, counted from 1, or ranges of them such as "1..3".
        smiles: The column of molecules.
        edges: The path of a table of edges. The file then lists the vertices.
        id: The column that names the vertices.
        graph: The column that names each vertex's graph, to predict whole graphs.
        directed: Whether edges go one way only.
        options: The keyword arguments of a function.
    """

    target: Text | None = None
    task: TaskKind | None = None
    categorical: Texts = ()
    numeric: Texts = ()
    ignore: Texts = ()
    group: Text | None = None
    order_by: Text | None = None

    separator: Annotated[str, pydantic.AfterValidator(as_separator)] | None = None
    header: bool | None = None
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: Text | None = None
    first_year: Annotated[int, pydantic.Field(ge=1, le=9900)] | None = None
    missing: Texts = ()
    skip_lines: Annotated[Texts, pydantic.AfterValidator(_checked_lines)] = ()

    smiles: Text | None = None
    edges: str | None = None
    id: Text | None = None
    graph: Text | None = None
    directed: bool = False

    options: Options = no_options()

    def changed(self) -> dict[str, Any]:
        """Returns those of the settings above that are not at their defaults."""
        return {name: value for name, value in changed_settings(self).items() if name in _DEFAULTS}

    def refuse_all_but(self, allowed: set[str], what: str) -> None:
        """Raises an `InputError` about `what` if any setting but the `allowed` ones is given."""
        if unused := [f"'data.{name}'" for name in self.changed() if name not in allowed]:
            raise InputError(f"{what} takes no {listing(unused)}.")


_DEFAULTS = vars(UserDataSettings())
_FLAG = re.compile(rf"--({'|'.join(_DEFAULTS).replace('_', '-')})\b")


def from_file(path: Path, data: UserDataSettings) -> Dataset:
    """Returns the data set in a file, read as `tabtree fit` reads it."""
    data.refuse_all_but(_DEFAULTS.keys() - {"options"}, "A file")
    if data.task == "multilabel":
        raise InputError("A file has one target. For several labels, write a function.")
    edges = None if data.edges is None else Path(data.edges).expanduser()
    options = ReadOptions.of(data)
    source = Source(path, options, data.smiles, edges, data.id, data.graph, data.directed)
    kinds = data.categorical, data.numeric, data.ignore
    choices = Choices(data.target, data.task, *kinds, group=data.group, order_by=data.order_by)
    try:
        loaded = read_for_fitting(source, choices)
    except InputError as error:  # its advice names flags, and a run has settings in their place
        message = str(error).replace("--no-header", "data.header=false")
        message = _FLAG.sub(lambda flag: f"data.{flag[1].replace('-', '_')}", message)
        raise InputError(message) from error
    return Dataset(
        loaded.inputs,
        loaded.targets,
        loaded.task,
        holdout.protocols(loaded.examples, loaded.task == "classification"),
        loaded.summary,
        notes={"source": loaded.notes},
        groups=loaded.groups,
        order=loaded.order,
    )


def from_function(name: str, data: UserDataSettings) -> Dataset:
    """Returns the data set that a user's function gives.

    Args:
        name: The function's dotted name. It returns (inputs, targets), a `Dataset`, or a frame.
        data: The function's `options`, the `task`, and for a frame the columns `target`, `group`
            and `order_by`. Of those, only `order_by` stays among the features.
    """
    data.refuse_all_but({"options", "target", "task", "group", "order_by"}, "A function")
    function = find("data set", name, {})
    if not callable(function):
        raise InputError(f"The data set {name!r} is not a function.")
    try:
        inspect.signature(function).bind(**data.options)
    except TypeError as error:
        raise InputError(f"'data.options' do not suit {name}: {error}.") from error
    dataset = _as_dataset(from_polars(function(**data.options)), name, data)

    inputs = _as_rows(from_polars(dataset.inputs))
    targets = _as_targets(from_polars(dataset.targets))
    if count_rows(inputs) != len(targets):
        raise InputError(f"{name} gives {count_rows(inputs)} rows but {len(targets)} targets.")
    rows = np.arange(len(targets))
    ranked = checked(Examples(rows, rows, groups=dataset.groups, order=dataset.order))
    ranked = ranked._replace(inputs=inputs, targets=targets)
    task = data.task or dataset.task or _guess_task(targets)
    protocols = dataset.protocols or holdout.protocols(ranked, task == "classification")
    summary = {"Read": f"{len(targets):,} rows", "Task": task}
    return Dataset(
        inputs, targets, task, protocols, summary, groups=ranked.groups, order=ranked.order
    )


def _as_dataset(result: object, name: str, data: UserDataSettings) -> Dataset:
    """Returns what the function `name` returned as a `Dataset`, whose task may still be None."""
    roles = {role: getattr(data, role) for role in ("target", "group", "order_by")}
    for role, column in roles.items():
        if column is not None and not isinstance(result, pd.DataFrame):
            raise InputError(f"'data.{role}' names a column, but {name} returns no single frame.")
    groups = order = None
    if isinstance(result, pd.DataFrame) and data.target is not None:
        for column in filter(None, roles.values()):
            if column not in result:
                raise unknown("column", column, map(str, result.columns))
        if data.group is not None:
            groups = result[data.group]
        if data.order_by is not None:
            order = with_inferred_types(result[[data.order_by]])[data.order_by]
        features = result.drop(columns=[data.target, *filter(None, [data.group])])
        result = features, result[data.target]
    if isinstance(result, tuple) and len(result) == 2:
        result = Dataset(*result, task=None, protocols={})  # type: ignore[arg-type]
        result = dataclasses.replace(result, groups=groups, order=order)
    if not isinstance(result, Dataset):
        raise InputError(
            f"{name} must return (inputs, targets), a `Dataset`, or a frame whose column "
            f"'data.target' names; not this {type(result).__name__}."
        )
    return result


def _as_rows(inputs: Any) -> Any:
    """Returns a list of graphs as a `GraphSet`, and any table with its text read."""
    if not isinstance(inputs, list | tuple) or not inputs:
        return with_inferred_types(inputs)
    first = inputs[0]
    if isinstance(first, Graph) or hasattr(first, "edges") or hasattr(first, "edge_index"):
        return GraphSet.of(inputs)
    return with_inferred_types(pd.DataFrame(inputs))


def _as_targets(targets: Any) -> np.ndarray | pd.DataFrame:
    """Returns an array [rows], or a frame of several labels."""
    frame = pd.DataFrame(targets)
    return frame if frame.shape[1] > 1 else frame.iloc[:, 0].to_numpy()


def _guess_task(targets: np.ndarray | pd.DataFrame) -> TaskKind:
    if targets.ndim == 2:
        return "multilabel"
    values = pd.Series(targets).infer_objects()
    if values.dtype.kind in "iuf" and not looks_like_classes(values.to_numpy(float)):
        return "regression"
    return "classification"
