"""Chooses between a network and its fast twin.

A model's `network.py` states the paper's equations. Its twin, in `fast.py`, is a subclass that
computes the same from the same variables, arranged for the CPU.
"""

import ast
import contextlib
import contextvars
import dataclasses
import functools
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
_is_plain = contextvars.ContextVar("is_plain", default=False)


@contextlib.contextmanager
def plain_networks() -> Iterator[None]:
    """Runs every network as it is written within the block, and never as its twin."""
    token = _is_plain.set(True)
    try:
        yield
    finally:
        _is_plain.reset(token)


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
        if twin is None or jax.default_backend() != "cpu" or os.getenv("TABTREE_FAST") == "0":
            return network
        values = {field.name: getattr(network, field.name) for field in declared_fields(twin)}
        if _is_plain.get() or not is_stock(network) or values["dtype"] is not None:
            return network
        return cast(Network, twin(**values)) if self._is_current else network

    @property
    def digest_now(self) -> str:
        """The digest of the code that the twins stand in for."""
        modules = dict.fromkeys(map(inspect.getmodule, (*self.classes, *self.parts)))
        return code_digest(*(ast.parse(inspect.getsource(m)) for m in modules if m is not None))

    @functools.cached_property
    def _is_current(self) -> bool:
        if (now := self.digest_now) != self.digest:
            logging.getLogger("tabtree").warning(
                "The network has been edited, so it runs as written and not as %s, which is "
                "faster on a CPU. Once that does the same again, set its digest to %r.",
                inspect.getfile(next(iter(self.classes.values()))),
                now,
            )
        return now == self.digest
