"""Digests what Python source does. Comments, docstrings and layout do not count."""

import ast
import hashlib
from typing import Any


def code_digest(*trees: ast.AST) -> str:
    """Returns twelve hexadecimal digits that change when the code of these syntax trees does."""
    return hashlib.sha256(ascii(_outline(list(trees))).encode()).hexdigest()[:12]


def _outline(node: Any) -> Any:
    """Returns a tree without its docstrings and empty fields.

    New versions of Python add only empty fields, so unlike `ast.dump` it is the same in all.
    """
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
    return type(node).__name__, {
        name: value for name, value in fields.items() if value not in (None, [])
    }


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
