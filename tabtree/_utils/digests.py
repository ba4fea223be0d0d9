"""A digest of what Python source does. Comments, docstrings and layout do not count."""

import ast
import hashlib
from typing import Any


def code_digest(*trees: ast.AST) -> str:
    return hashlib.sha256(ascii(_outline(list(trees))).encode()).hexdigest()[:12]


def _outline(node: Any) -> Any:
    """Unlike `ast.dump`, the same in every version of Python, which add only empty fields."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
    return type(node).__name__, {name: own for name, own in fields.items() if own not in (None, [])}


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
