"""Which kinds of candidate split the table holds, and in which slots."""

import itertools
import math
from typing import NamedTuple, Self

import numpy as np

from tabtree.errors import InputError
from tabtree.models.treeg.aggregates import Aggregate, find_aggregates
from tabtree.models.treeg.config import Config
from tabtree.models.treeg.layout.packing import Packed
from tabtree.models.treeg.layout.tiles import Capacity
from tabtree.models.treeg.walks import WALK_TYPES, WalkType, anywhere, inside, walk_type_at


class Walk(NamedTuple):
    """Holds the fields of a `Split` that say which walks it counts."""

    walk_type: int
    walk_length: int
    reverse: int
    edge_label: int

    @property
    def mask(self) -> WalkType:
        """Returns the row of `WALK_TYPES` that `walk_type` stands for."""
        return walk_type_at(self.walk_type)

    @property
    def ends_at_its_start(self) -> bool:
        """Tells whether it is closed or has no steps, and so needs no product with A."""
        return bool(self.mask.closed) or self.walk_length == 0


class Kind(NamedTuple):
    """Holds all of a candidate split but its feature, its subset and its threshold."""

    walk: Walk
    aggregate: int


class Plan(NamedTuple):
    """Lists what the table holds. It is a static argument, so it decides what is compiled."""

    walks: tuple[Walk, ...]
    aggregates: tuple[Aggregate, ...]
    capacity: Capacity | None  # of a tile; None in a vertex task

    @classmethod
    def of(cls, config: Config, packed: Packed) -> Self:
        """Returns the walks that the settings allow, less those that could add nothing here."""
        types = [index for index, name in enumerate(WALK_TYPES) if name in config.walk_types]
        ending_anywhere = [index for index in types if walk_type_at(index).ends is anywhere]
        ending_inside = [index for index in types if index not in ending_anywhere]
        if packed.per_vertex:  # one entry of v is read, so masking v's entries adds nothing
            ending_inside = [index for index in ending_inside if walk_type_at(index).closed]
        types = sorted(ending_anywhere + ending_inside)
        if not types:
            raise InputError("A vertex task needs the walk type 'source' or 'cycle'.")

        walks = []
        if config.min_walk_length == 0:
            # At length 0 the walk types coincide, but for the vertices that they aggregate.
            distinct = ending_anywhere[:1] + ending_inside[:1]
            walks = [Walk(index, 0, 0, 0) for index in distinct[: 1 if packed.per_vertex else 2]]
        has_cycles = np.asarray(packed.cycles).max(axis=2) > 0  # [1 + edge labels, lengths]
        lengths = range(max(config.min_walk_length, 1), config.max_walk_length + 1)
        for label, directions in enumerate(packed.matrices):
            for length, index in itertools.product(lengths, types):
                if not walk_type_at(index).closed:
                    walks += [Walk(index, length, way, label) for way in range(len(directions))]
                elif has_cycles[label, length]:  # they are the same in both directions
                    walks.append(Walk(index, length, 0, label))
        if not walks:
            raise InputError("The graphs have no cycles of these lengths. Add other 'walk_types'.")
        aggregates = find_aggregates(config.aggregates_for(packed.per_vertex), may_import=True)
        return cls(tuple(walks), aggregates, None if packed.per_vertex else Capacity.of(packed))

    @property
    def kinds(self) -> list[Kind]:
        """Returns all kinds. Of two that gain the same, the search takes the earlier."""
        kinds = [Kind(walk, index) for index in range(len(self.aggregates)) for walk in self.walks]
        if self.capacity is None:  # a vertex has no extreme to choose among walks from itself
            return [kind for kind in kinds if not (kind.aggregate and kind.walk.ends_at_its_start)]
        return kinds

    @property
    def subset_kinds(self) -> list[Kind]:
        """Returns the kinds for which an ancestor's subset can give a new split.

        In a vertex task, such a subset holds either all of a node's rows or none. So a walk that
        ends at its start has, on those rows, either the values that it has on all vertices or 0.
        """
        if self.capacity is not None:
            return self.kinds
        return [
            kind
            for kind in self.kinds
            if not (kind.walk.ends_at_its_start and kind.walk.mask.starts is inside)
        ]

    @property
    def slot_kinds(self) -> list[list[Kind]]:
        """Returns the kinds in each slot up to the root's. The later slots have the root's kinds.

        The slots are equally wide, so one before the root's may repeat some kinds.
        """
        root_kinds = self.subset_kinds or self.kinds
        others = [kind for kind in self.kinds if kind not in root_kinds]
        repeated, n_slots = itertools.cycle(others), math.ceil(len(others) / len(root_kinds))
        return [*([next(repeated) for _ in root_kinds] for _ in range(n_slots)), root_kinds]

    @property
    def root_slot(self) -> int:
        """Returns the number of the slot for the set of all vertices."""
        return len(self.slot_kinds) - 1
