"""An oblique decision tree: a node sends a row to its "yes" child when ω·x + β ≥ 0."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import scipy.sparse

from tabtree.errors import InputError

UNEXPANDED = np.iinfo(np.int32).min  # a child that no row reached, and that was not built


@dataclass(frozen=True, eq=False)
class ObliqueTree:
    """Node 0 is the root. A child c is node c if c ≥ 0, and otherwise leaf ~c (that is, −c − 1)."""

    weights: np.ndarray  # ω: [nodes, features]
    biases: np.ndarray  # β: [nodes]
    children: np.ndarray  # int [nodes, 2]: where to go for "no" and for "yes"
    values: np.ndarray  # [leaves, outputs]
    feature_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    # Each feature's typical value and range, which only decide the order in which terms are shown.
    centres: np.ndarray | float = 0.0
    spreads: np.ndarray | float = 1.0
    # From a user's table to the matrix that the weights act on: fills gaps, one-hots categories.
    prepare: Callable[[Any], Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, dtype in (
            ("weights", float),
            ("biases", float),
            ("children", int),
            ("values", float),
        ):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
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
        for name, prefix, array in (
            ("feature_names", "x", self.weights),
            ("output_names", "y", self.values),
        ):
            names = tuple(getattr(self, name)) or tuple(
                f"{prefix}{i}" for i in range(array.shape[1])
            )
            if len(names) != array.shape[1]:
                raise InputError(f"Expected {array.shape[1]} {name}, but got {len(names)}.")
            object.__setattr__(self, name, names)

    def walk(
        self, max_depth: int | None = None
    ) -> Iterator[tuple[int, tuple[tuple[int, int], ...]]]:
        """Depth first, "yes" before "no": each child, with the (node, side) pairs above it."""
        stack: list[tuple[int, tuple[tuple[int, int], ...]]] = [(0, ())]
        while stack:
            child, route = stack.pop()
            yield child, route
            if child >= 0 and len(route) != max_depth:
                stack += [(int(self.children[child, s]), (*route, (child, s))) for s in (0, 1)]

    def apply(self, inputs: Any) -> np.ndarray:
        """The number of each row's leaf."""
        rows = self._matrix(inputs)
        ends = np.zeros(rows.shape[0], int)
        stack = [(0, np.arange(len(ends)))]
        while stack:
            child, members = stack.pop()
            ends[members] = child
            if child >= 0 and members.size:
                yes = rows[members] @ self.weights[child] + self.biases[child] >= 0
                stack += zip(self.children[child], (members[~yes], members[yes]), strict=True)
        if lost := np.count_nonzero(ends == UNEXPANDED):
            raise InputError(
                f"{lost} of the rows go where this tree was not expanded. Convert the network "
                "again with these rows."
            )
        return ~ends

    def predict(self, inputs: Any) -> np.ndarray:
        """Each row's leaf value: [rows, outputs]."""
        return self.values[self.apply(inputs)]

    def path(self, inputs: Any, row: int = 0, max_terms: int | None = 4) -> str:
        """The tests that one row of `inputs` meets, with the terms that weigh most for it."""
        features = self._matrix(inputs)[[row]]
        features = (features.toarray() if scipy.sparse.issparse(features) else features)[0]
        lines, child = [], 0
        while child >= 0:
            total = self.weights[child] @ features
            yes = bool(total + self.biases[child] >= 0)
            test = self.describe(child, max_terms, features - self.centres)
            lines.append(f"{'yes' if yes else 'no '}  {test}   (the sum is {total:.4g})")
            child = int(self.children[child, int(yes)])
        return "\n".join([*lines, f"→ {self.describe(child)}"])

    def rules(self, max_depth: int | None = None, max_terms: int | None = 4) -> str:
        """The tree as nested if/else. With `max_terms=None`, every term is shown."""
        lines = []
        for child, route in self.walk(max_depth):
            indent = "  " * len(route)
            if route and route[-1][1] == 0:
                lines.append(f"{indent[2:]}else:")
            if child >= 0 and len(route) == max_depth:
                lines.append(f"{indent}…")
            else:
                text = self.describe(child, max_terms)
                lines.append(f"{indent}if {text}:" if child >= 0 else f"{indent}{text}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.rules()

    def describe(
        self, child: int, max_terms: int | None = 4, departures: np.ndarray | None = None
    ) -> str:
        """A node's test, with its largest terms first, or a leaf's values."""
        if child == UNEXPANDED:
            return "(no row came here)"
        if child < 0:
            pairs = zip(self.output_names, self.values[~child], strict=True)
            return ", ".join(f"{name} = {value:.4g}" for name, value in pairs)
        weights = self.weights[child]
        sizes = np.abs(weights * (self.spreads if departures is None else departures))
        order = np.argsort(-sizes, kind="stable")
        used = order[weights[order] != 0]
        terms = [f"{weights[i]:.4g}·{self.feature_names[i]}" for i in used[:max_terms]]
        if len(used) > len(terms):
            terms.append(f"({len(used) - len(terms)} more)")
        text = "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in terms[1:])
        return f"{terms[0] if terms else 0}{text} ≥ {0.0 - self.biases[child]:.4g}"

    def draw(self, max_depth: int = 3, max_terms: int = 2) -> Any:
        """A matplotlib figure of the top of the tree."""
        from tabtree.models.lcn.drawing import draw_tree

        boxes = {}
        for child, route in self.walk(max_depth):
            text = self.describe(child, max_terms)
            if child < 0:
                box = text.replace(", ", "\n"), "unexpanded" if child == UNEXPANDED else "leaf"
            else:
                in_lines = re.sub(r" ([-+] [\d(]|≥ )", r"\n\1", text)
                box = "…" if len(route) == max_depth else in_lines, "test"
            boxes[tuple(side for _, side in route)] = box
        return draw_tree(boxes)

    def to_json(self) -> str:
        """The fields by name, as lists. A child that was not expanded is null."""
        children = [
            [None if c == UNEXPANDED else c for c in pair] for pair in self.children.tolist()
        ]
        numeric = ("weights", "biases", "values", "centres", "spreads")
        arrays = {name: np.asarray(getattr(self, name)).tolist() for name in numeric}
        names = {"feature_names": self.feature_names, "output_names": self.output_names}
        return json.dumps({**names, "children": children, **arrays})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            children = [
                [UNEXPANDED if c is None else c for c in pair] for pair in fields["children"]
            ]
            return cls(**{**fields, "children": children})
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"This is not the JSON of an oblique tree: {error!r}.") from error

    def _matrix(self, inputs: Any) -> Any:
        rows = inputs if self.prepare is None else self.prepare(inputs)
        rows = (
            scipy.sparse.csr_array(rows) if scipy.sparse.issparse(rows) else np.asarray(rows, float)
        )
        if rows.shape[1:] != self.weights.shape[1:]:
            raise InputError(
                f"Expected {self.weights.shape[1]} features, but got the shape {rows.shape}."
            )
        if not np.isfinite(rows.data if scipy.sparse.issparse(rows) else rows).all():
            raise InputError("The rows hold NaN or infinity, which no test can place.")
        return rows
