"""Where a user's examples are, and what the user said about them."""

import contextlib
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from tabtree.data.files.options import ReadOptions
from tabtree.data.files.text_file import FAULTS


@dataclass(frozen=True)
class Source:
    path: Path  # a table, a table of vertices, or a TU folder or zip
    options: ReadOptions = field(default_factory=ReadOptions)
    smiles: str | None = None  # the column of molecules
    edges: Path | None = None  # the table of edges between those vertices
    id_column: str | None = None  # of the vertices
    graph_column: str | None = None  # of the vertices: the graph that each belongs to
    directed: bool = False

    @property
    def is_tu(self) -> bool:
        if self.path.is_file():
            with contextlib.suppress(*FAULTS), zipfile.ZipFile(self.path) as archive:
                return any(name.endswith("_A.txt") for name in archive.namelist())
        return self.path.is_dir()
