"""Saves a fit's state with Orbax, which writes each checkpoint atomically."""

from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from tabtree._utils.types import PyTree
from tabtree.errors import InputError
from tabtree.training.tracking import Record, State


class Checkpoints:
    """Keeps the newest state, with the history up to it.

    Leaves are stored as host arrays in a flat list, so a run resumes on any set of devices. Of
    several hosts, only the first makes one of these.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        this_host_only = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            create=False,
            multiprocessing_options=this_host_only,
        )
        self._folder = folder
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, state: PyTree, history: list[Record]) -> None:
        """Replaces the checkpoint by this state and history."""
        leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(state)]
        # Orbax refuses empty arrays, so their shapes travel in the notes.
        arrays = {str(index): leaf for index, leaf in enumerate(leaves) if leaf.size}
        notes = {"history": history, "leaves": [[leaf.shape, leaf.dtype.name] for leaf in leaves]}
        items = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave(arrays), notes=ocp.args.JsonSave(notes)
        )
        self._manager.save(len(history), args=items, force=True)

    def restore(self, template: State) -> tuple[State, list[Record]] | None:
        """Returns the saved state, in the structure of `template`, and its history; or None."""
        step = self._manager.latest_step()
        if step is None:
            return None
        items = ocp.args.Composite(arrays=ocp.args.PyTreeRestore(), notes=ocp.args.JsonRestore())
        examples, structure = jax.tree.flatten(template)
        try:
            saved = self._manager.restore(step, args=items)
            leaves = []
            for index, (example, (shape, dtype)) in enumerate(
                zip(examples, saved.notes["leaves"], strict=True)
            ):
                leaf = np.asarray(
                    saved.arrays[str(index)] if all(shape) else np.empty(shape), dtype
                )
                leaves.append(leaf.item() if isinstance(example, int | float) else leaf)
        except Exception as error:  # Orbax and TensorStore raise many kinds
            raise InputError(
                f"The checkpoint in {self._folder} cannot be read ({error}). "
                "It is damaged, or the model has been edited. --force trains afresh."
            ) from error
        return jax.tree.unflatten(structure, leaves), saved.notes["history"]

    def close(self) -> None:
        """Releases the folder."""
        self._manager.close()
