"""Where a user's examples are, and what the user said about them."""

from dataclasses import dataclass, field
from pathlib import Path

from tabtree.data.files.options import ReadOptions
from tabtree.data.files.text_file import zip_members


@dataclass(frozen=True)
class Source:
    """The files of one data set.

    Attributes:
        path: A table, a table of vertices, or a TU folder or zip.
        options: How to read it.
        smiles: The column of molecules.
        edges: The table of edges between those vertices.
        id_column: The column that names the vertices.
        graph_column: The column that names each vertex's graph.
        directed: Whether edges go one way only.
    """

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    smiles: str | None = None
    edges: Path | None = None
    id_column: str | None = None
    graph_column: str | None = None
    directed: bool = False

    @property
    def is_tu(self) -> bool:
        """Whether the path is a set of graphs in the TUDataset format."""
        return self.path.is_dir() or any(name.endswith("_A.txt") for name in zip_members(self.path))
