"""Chooses between a network and its fast twin.

A model's `network.py` states the paper's equations. Its twin, in `fast.py`, is a subclass that
computes the same from the same variables, arranged for the CPU.
"""

import ast
import contextlib
import contextvars
import dataclasses
import functools
import importlib
import inspect
import logging
import os
from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

import flax.linen as nn
import jax

from tabtree._utils.digests import code_digest
from tabtree.layers.modules import declared_fields, is_stock

Network = TypeVar("Network", bound=nn.Module | None)
_NETWORK_PACKAGES = ("tabtree.layers", "tabtree.models")
_is_plain = contextvars.ContextVar("is_plain", default=False)


@contextlib.contextmanager
def plain_networks() -> Iterator[None]:
    """Runs every network as it is written within the block, and never as its twin."""
    token = _is_plain.set(True)
    try:
        yield
    finally:
        _is_plain.reset(token)


def twins_may_run() -> bool:
    """Returns whether this is a CPU, and neither `TABTREE_FAST=0` nor `plain_networks` holds."""
    is_forbidden = os.getenv("TABTREE_FAST") == "0" or _is_plain.get()
    return jax.default_backend() == "cpu" and not is_forbidden


@dataclasses.dataclass(frozen=True)
class Twins:
    """Lists the twins of one model.

    Attributes:
        classes: The twin of each network class.
        digest: What `digest_now` was when the twins were last tested equal to their networks.
        parts: Classes from further files, which the twins also stand in for.
    """

    classes: Mapping[type[nn.Module], type[nn.Module]]
    digest: str
    parts: tuple[type, ...] = ()

    def choose(self, network: Network) -> Network:
        """Returns the twin, if this is a CPU and `network` is exactly what it was written from."""
        twin = self.classes.get(cast(type, type(network)))
        if twin is None or not twins_may_run():
            return network
        values = {field.name: getattr(network, field.name) for field in declared_fields(twin)}
        if not is_stock(network) or values["dtype"] is not None:
            return network
        return cast(Network, twin(**values)) if self._is_current else network

    @property
    def digest_now(self) -> str:
        """The digest of the code that the twins stand in for.

        That is the files that define the networks and their parts, and all files of `layers/` and
        `models/` that those import, directly or not.
        """
        twin_modules = {twin.__module__ for twin in self.classes.values()}
        pending = [cls.__module__ for cls in (*self.classes, *self.parts)]
        trees: dict[str, ast.AST] = {}
        while pending:
            name = pending.pop()
            if name not in trees and name not in twin_modules:
                trees[name] = ast.parse(inspect.getsource(importlib.import_module(name)))
                pending += _imported_network_code(trees[name])
        return code_digest(*(trees[name] for name in sorted(trees)))

    @functools.cached_property
    def _is_current(self) -> bool:
        if (now := self.digest_now) != self.digest:
            logging.getLogger("tabtree").warning(
                "The network or one of its layers has been edited, so it runs as written and not "
                "as %s, which is faster on a CPU. Once that does the same again, set its digest "
                "to %r.",
                inspect.getfile(next(iter(self.classes.values()))),
                now,
            )
        return now == self.digest


def _imported_network_code(tree: ast.AST) -> Iterator[str]:
    """Yields the names of the modules in `layers/` and `models/` that this code imports from."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (a.name for a in node.names if a.name.startswith(_NETWORK_PACKAGES))
        elif isinstance(node, ast.ImportFrom) and str(node.module).startswith(_NETWORK_PACKAGES):
            source = importlib.import_module(str(node.module))
            for alias in node.names:
                # A package only passes a name on. What counts is the file that defines it.
                is_package = hasattr(source, "__path__")
                home = inspect.getmodule(getattr(source, alias.name, None)) if is_package else None
                yield (home or source).__name__
