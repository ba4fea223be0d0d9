"""A user's own data in the place of a catalogue set: a file, or what a function returns."""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
import pydantic

from tabtree._utils.names import find
from tabtree._utils.settings import Options, no_options, settings
from tabtree.data.columns.type_inference import settled
from tabtree.data.dataset import Dataset, count_rows, from_polars
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.files.for_fitting import Choices, read_for_fitting
from tabtree.data.files.options import ReadOptions, as_lines, as_separator
from tabtree.data.files.schema import looks_like_classes
from tabtree.data.files.source import Source
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet
from tabtree.data.splits import own_protocols
from tabtree.errors import InputError, listing, unknown

Text = Annotated[str, pydantic.Field(coerce_numbers_to_str=True)]  # a column may be a position
Columns = Annotated[
    tuple[Text, ...], pydantic.BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


def _checked_lines(items: tuple[str, ...]) -> tuple[str, ...]:
    as_lines(items)
    return items


@settings
class UserDataSettings:
    """Each but `options` means what the flag of `tabtree fit` means."""

    target: Text | None = None
    task: TaskKind | None = None
    categorical: Columns = ()
    numeric: Columns = ()
    ignore: Columns = ()

    separator: Annotated[str, pydantic.AfterValidator(as_separator)] | None = None
    header: bool | None = None
    encoding: Text | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: Text | None = None
    first_year: Annotated[int, pydantic.Field(ge=1, le=9900)] | None = None
    missing: Columns = ()
    skip_lines: Annotated[Columns, pydantic.AfterValidator(_checked_lines)] = ()

    smiles: Text | None = None
    edges: str | None = None
    id: Text | None = None
    graph: Text | None = None
    directed: bool = False

    options: Options = no_options()  # the keywords of a function

    def given(self) -> dict[str, Any]:
        own = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(UserDataSettings)
        }
        return {name: value for name, value in own.items() if value != getattr(_UNSET, name)}

    def refuse_all_but(self, taken: set[str], what: str) -> None:
        if unused := [f"'data.{name}'" for name in self.given() if name not in taken]:
            raise InputError(f"{what} takes no {listing(unused)}.")


_UNSET = UserDataSettings()
_FLAG = re.compile(rf"--({'|'.join(vars(_UNSET)).replace('_', '-')})\b")


def from_file(path: Path, own: UserDataSettings) -> Dataset:
    own.refuse_all_but(vars(_UNSET).keys() - {"options"}, "A file")
    if own.task == "multilabel":
        raise InputError("A file has one target. For several labels, write a function.")
    reading = ReadOptions.of(own)
    edges = None if own.edges is None else Path(own.edges).expanduser()
    source = Source(path, reading, own.smiles, edges, own.id, own.graph, own.directed)
    try:
        loaded = read_for_fitting(
            source, Choices(own.target, own.task, own.categorical, own.numeric, own.ignore)
        )
    except InputError as error:
        message = str(error).replace("--no-header", "data.header=false")
        message = _FLAG.sub(lambda flag: f"data.{flag[1].replace('-', '_')}", message)
        raise InputError(message) from error
    protocols = own_protocols(loaded.targets, loaded.task == "classification")
    notes = {"source": loaded.notes}
    return Dataset(loaded.inputs, loaded.targets, loaded.task, protocols, loaded.summary, notes)


def from_function(name: str, own: UserDataSettings) -> Dataset:
    """It returns (inputs, targets), a frame that holds `target`, or a `Dataset`."""
    own.refuse_all_but({"options", "target", "task"}, "A function")
    if not callable(function := find("data set", name, {})):
        raise InputError(f"The data set {name!r} is not a function.")
    try:
        inspect.signature(function).bind(**own.options)
    except TypeError as error:
        raise InputError(f"'data.options' do not suit {name}: {error}.") from error
    found = from_polars(function(**own.options))
    if isinstance(found, pd.DataFrame) and own.target is not None:
        if own.target not in found:
            raise unknown("column", own.target, map(str, found.columns))
        found = found.drop(columns=own.target), found[own.target]
    elif own.target is not None:
        raise InputError(f"'data.target' names a column, but {name} returns no single frame.")
    if isinstance(found, tuple) and len(found) == 2:
        found = Dataset(*found, task=None, protocols={})  # type: ignore[arg-type]
    if not isinstance(found, Dataset):
        raise InputError(
            f"{name} must return (inputs, targets), a `Dataset`, or a frame whose column "
            f"'data.target' names; not this {type(found).__name__}."
        )

    inputs, targets = _as_rows(from_polars(found.inputs)), _as_targets(from_polars(found.targets))
    if count_rows(inputs) != len(targets):
        raise InputError(f"{name} gives {count_rows(inputs)} rows but {len(targets)} targets.")
    task = own.task or found.task or _guess_task(targets)
    protocols = found.protocols or own_protocols(targets, task == "classification")
    summary = {"Read": f"{len(targets):,} rows", "Task": task}
    return Dataset(inputs, targets, task, protocols, summary)


def _as_rows(inputs: Any) -> Any:
    if not isinstance(inputs, list | tuple) or not inputs:
        return settled(inputs)
    is_graph = isinstance(inputs[0], Graph) or any(
        hasattr(inputs[0], name) for name in ("edges", "edge_index")
    )
    return GraphSet.of(inputs) if is_graph else settled(pd.DataFrame(inputs))


def _as_targets(targets: Any) -> Any:
    """An array [rows], or a frame of several labels."""
    frame = pd.DataFrame(targets)
    return frame if frame.shape[1] > 1 else frame.iloc[:, 0].to_numpy()


def _guess_task(targets: Any) -> TaskKind:
    if targets.ndim == 2:
        return "multilabel"
    values = pd.Series(targets).infer_objects()
    is_quantity = values.dtype.kind in "iuf" and not looks_like_classes(values.to_numpy(float))
    return "regression" if is_quantity else "classification"
