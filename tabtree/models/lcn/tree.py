"""An oblique decision tree: a node sends a row to its "yes" child when ω·x + β ≥ 0."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy.sparse

from tabtree.data.encoding.layout import Inputs
from tabtree.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tabtree.data.encoding.design_matrix import Matrix

UNEXPANDED = np.iinfo(np.int32).min  # a child that no row reached, and that was not built

Route = tuple[tuple[int, int], ...]  # from the root: each node, with 1 for "yes" and 0 for "no"


@dataclass(frozen=True, eq=False)
class ObliqueTree:
    """Holds a binary tree whose nodes test linear combinations of the features: ω·x + β ≥ 0.

    Node 0 is the root. A child c is node c if c ≥ 0, and otherwise leaf ~c (that is, −c − 1).

    Attributes:
        weights: Each node's ω, [nodes, features].
        biases: Each node's β, [nodes].
        children: Where each node sends a row for "no" and for "yes", int [nodes, 2].
        values: Each leaf's outputs, [leaves, outputs].
        feature_names: The names in the printed tests. By default x0, x1, ...
        output_names: The names in the printed leaves. By default y0, y1, ...
        centres: Each feature's typical value. It only decides the order of the printed terms.
        spreads: Each feature's typical deviation, for the same purpose.
        prepare: The function from a user's table to the matrix that the weights act on. It fills
            missing values and one-hot encodes categories. With None, the inputs are that matrix.

    Example:
        >>> tree = ObliqueTree([[1, -2]], [-1], [[-1, -2]], [[10], [20]], ["age", "debt"])
        >>> print(tree)
        if -2·debt + 1·age ≥ 1:
          y0 = 20
        else:
          y0 = 10
        >>> tree.predict([[5, 1], [5, 3]]).tolist()
        [[20.0], [10.0]]
    """

    weights: np.ndarray
    biases: np.ndarray
    children: np.ndarray
    values: np.ndarray
    feature_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    centres: np.ndarray | float = 0.0
    spreads: np.ndarray | float = 1.0
    prepare: Callable[[Inputs], Matrix] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        dtypes = {"weights": float, "biases": float, "children": int, "values": float}
        for name, dtype in dtypes.items():
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
        self._require_tree()
        self._complete_names("feature_names", "x", self.weights.shape[1])
        self._complete_names("output_names", "y", self.values.shape[1])

    def __str__(self) -> str:
        return self.rules()

    def apply(self, inputs: Inputs) -> np.ndarray:
        """Returns the leaf that each row reaches.

        Args:
            inputs: A table like the model's, or for a tree without `prepare`, [rows, features].

        Returns:
            The leaves' numbers, int [rows].

        Raises:
            InputError: If a row goes where the tree was not expanded.
        """
        rows = self._matrix(inputs)
        reached = np.zeros(rows.shape[0], int)
        stack = [(0, np.arange(len(reached)))]
        while stack:
            child, members = stack.pop()
            reached[members] = child
            if child >= 0 and members.size:
                is_yes = rows[members] @ self.weights[child] + self.biases[child] >= 0
                no_child, yes_child = self.children[child]
                stack += [(no_child, members[~is_yes]), (yes_child, members[is_yes])]
        if n_lost := np.count_nonzero(reached == UNEXPANDED):
            raise InputError(
                f"{n_lost} of the rows go where this tree was not expanded. Convert the network "
                "again with these rows."
            )
        return ~reached

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Returns the values of the leaf that each row reaches.

        Args:
            inputs: The rows, as `apply` takes them.

        Returns:
            The values, [rows, outputs].
        """
        return self.values[self.apply(inputs)]

    def path(self, inputs: Inputs, row: int = 0, max_terms: int | None = 4) -> str:
        """Writes out the tests that one row meets, with the terms that weigh most for that row.

        Args:
            inputs: The rows, as `apply` takes them.
            row: The position of the row in `inputs`.
            max_terms: The most terms shown of each test. None shows all.

        Returns:
            A line for each test, with its answer, and one for the leaf.
        """
        (features,) = scipy.sparse.csr_array(self._matrix(inputs)[[row]]).toarray()
        lines, child = [], 0
        while child >= 0:
            total = self.weights[child] @ features
            is_yes = bool(total + self.biases[child] >= 0)
            test = self.describe(child, max_terms, features - self.centres)
            lines.append(f"{'yes' if is_yes else 'no '}  {test}   (the sum is {total:.4g})")
            child = int(self.children[child, int(is_yes)])
        return "\n".join([*lines, f"→ {self.describe(child)}"])

    def rules(self, max_depth: int | None = None, max_terms: int | None = 4) -> str:
        """Writes the tree out as nested if/else.

        Args:
            max_depth: The number of levels shown. None shows all.
            max_terms: The most terms shown of each test, the largest first. None shows all.

        Returns:
            The text.
        """
        lines = []
        for child, route in self.walk(max_depth):
            indent = "  " * len(route)
            if route and route[-1][1] == 0:
                lines.append(f"{indent[2:]}else:")
            if child < 0:
                lines.append(f"{indent}{self.describe(child)}")
            elif len(route) == max_depth:
                lines.append(f"{indent}…")
            else:
                lines.append(f"{indent}if {self.describe(child, max_terms)}:")
        return "\n".join(lines)

    def draw(self, max_depth: int = 3, max_terms: int = 2) -> Figure:
        """Draws the top of the tree.

        Args:
            max_depth: The number of levels shown.
            max_terms: The most terms shown of each test, the largest first.

        Returns:
            A matplotlib figure.
        """
        from tabtree.models.lcn.drawing import Box, draw_tree

        boxes = {}
        for child, route in self.walk(max_depth):
            text = self.describe(child, max_terms)
            if child < 0:
                box = Box(text.replace(", ", "\n"), "unexpanded" if child == UNEXPANDED else "leaf")
            elif len(route) == max_depth:
                box = Box("…", "test")
            else:  # a line for each term
                box = Box(re.sub(r" ([-+] [\d(]|≥ )", r"\n\1", text), "test")
            boxes[tuple(side for _, side in route)] = box
        return draw_tree(boxes)

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, Route]]:
        """Yields each node and leaf with the route to it: depth first, and "yes" before "no"."""
        stack: list[tuple[int, Route]] = [(0, ())]
        while stack:
            child, route = stack.pop()
            yield child, route
            if child >= 0 and len(route) != max_depth:
                for side in (0, 1):
                    stack.append((int(self.children[child, side]), (*route, (child, side))))

    def describe(
        self, child: int, max_terms: int | None = 4, deviations: np.ndarray | None = None
    ) -> str:
        """Writes out a node's test, with its largest terms first, or a leaf's values.

        Args:
            child: A node or a leaf, numbered as in `children`.
            max_terms: The most terms shown. None shows all.
            deviations: What the weights are multiplied by to rank the terms, [features]. By
                default `spreads`.

        Returns:
            One line of text.
        """
        if child == UNEXPANDED:
            return "(no row came here)"
        if child < 0:
            pairs = zip(self.output_names, self.values[~child], strict=True)
            return ", ".join(f"{name} = {value:.4g}" for name, value in pairs)
        weights = self.weights[child]
        sizes = np.abs(weights * (self.spreads if deviations is None else deviations))
        order = np.argsort(-sizes, kind="stable")
        used = order[weights[order] != 0]
        terms = [f"{weights[i]:.4g}·{self.feature_names[i]}" for i in used[:max_terms]]
        if len(used) > len(terms):
            terms.append(f"({len(used) - len(terms)} more)")
        text = terms[0] if terms else "0"
        for term in terms[1:]:
            text += f" - {term[1:]}" if term.startswith("-") else f" + {term}"
        return f"{text} ≥ {0.0 - self.biases[child]:.4g}"  # 0.0 − 0.0 prints with no sign

    def to_json(self) -> str:
        """Returns the fields but `prepare` as JSON, where a child that was not expanded is null."""
        children = [
            [None if child == UNEXPANDED else child for child in pair]
            for pair in self.children.tolist()
        ]
        numeric = ("weights", "biases", "values", "centres", "spreads")
        arrays = {name: np.asarray(getattr(self, name)).tolist() for name in numeric}
        names = {"feature_names": self.feature_names, "output_names": self.output_names}
        return json.dumps({**names, "children": children, **arrays})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Returns the tree that `to_json` wrote. It takes a matrix, since it has no `prepare`."""
        try:
            fields = json.loads(text)
            children = [
                [UNEXPANDED if child is None else child for child in pair]
                for pair in fields["children"]
            ]
            return cls(**{**fields, "children": children})
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"This is not the JSON of an oblique tree: {error!r}.") from error

    def _require_tree(self) -> None:
        n_nodes = len(self.biases)
        shapes = self.weights.ndim, len(self.weights), self.children.shape, self.values.ndim
        if not n_nodes or shapes != (2, n_nodes, (n_nodes, 2), 2):
            raise InputError(
                "A tree needs weights [nodes, features], biases [nodes], children [nodes, 2] "
                "and values [leaves, outputs]."
            )
        linked = np.sort(self.children[self.children != UNEXPANDED])
        expected = [*range(-len(self.values), 0), *range(1, n_nodes)]
        if linked.tolist() != expected or sum(1 for _ in self.walk()) != 2 * n_nodes + 1:
            raise InputError("Each leaf, and each node but the root, must hang from the root once.")

    def _complete_names(self, field_name: str, prefix: str, count: int) -> None:
        """Checks the number of names in a field, or numbers them if there are none."""
        names = tuple(getattr(self, field_name)) or tuple(f"{prefix}{i}" for i in range(count))
        if len(names) != count:
            raise InputError(f"Expected {count} {field_name}, but got {len(names)}.")
        object.__setattr__(self, field_name, names)

    def _matrix(self, inputs: Inputs) -> Matrix:
        """Returns the inputs as the matrix that the weights act on."""
        rows = inputs if self.prepare is None else self.prepare(inputs)
        is_sparse = scipy.sparse.issparse(rows)
        rows = scipy.sparse.csr_array(rows) if is_sparse else np.asarray(rows, float)
        if rows.shape[1:] != self.weights.shape[1:]:
            raise InputError(
                f"Expected {self.weights.shape[1]} features, but got the shape {rows.shape}."
            )
        if not np.isfinite(rows.data if is_sparse else rows).all():
            raise InputError("The rows hold NaN or infinity, which no test can place.")
        return rows
