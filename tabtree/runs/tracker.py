"""A run's progress bar, `metrics.jsonl`, TensorBoard events and checkpoints."""

import json
import sys
import time
from typing import Any

from tabtree._utils.files import replacing
from tabtree.errors import import_optional
from tabtree.runs.config import RunConfig
from tabtree.runs.execution.hosts import from_first_host
from tabtree.runs.folder import RunFolder
from tabtree.training.progress import ProgressTracker
from tabtree.training.stacking.scheduler import training_clock
from tabtree.training.tracking import Record, State, Tracker


class RunTracker(ProgressTracker):
    """Writes a fit's history and checkpoints into its run folder, and resumes from them.

    Args:
        folder: The run's folder.
        config: The run's settings.
        progress: Whether to show a progress bar.
    """

    def __init__(self, folder: RunFolder, config: RunConfig, progress: bool) -> None:
        # Orbax takes seconds to import, and a command that only hands runs out never needs it.
        from tabtree.training.checkpoints import Checkpoints

        super().__init__(progress)
        self._folder, self._config = folder, config
        self._events: Any = None
        if config.tensorboard:
            self._tensorboard = import_optional("tensorboardX", "tensorboard", "TensorBoard output")
        self._checkpoints = Checkpoints(folder.checkpoints)
        self._clock = training_clock()
        self._started = self._clock()
        self._saved_at = -float("inf")  # so the first step is saved at once

    @property
    def seconds(self) -> float:
        """The time spent on the fit so far, counting the kept work of earlier attempts."""
        return self._clock() - self._started

    def begin(self, state: State, total: int, unit: str) -> State:
        """Returns the newest checkpoint's state, or `state` if there is none."""
        restored = from_first_host(lambda: self._checkpoints.restore((state, 0.0)))
        if restored is not None:
            (state, earlier_seconds), self.history = restored
            self._started -= earlier_seconds
            if self._shown:
                print(f"Resuming after {unit} {len(self.history)}.", file=sys.stderr)
        # Lines written after the last checkpoint are about to be computed again.
        if self._folder.metrics.exists() or self.history:
            with replacing(self._folder.metrics) as temporary:
                temporary.write_text("".join(map(_line, self.history)), "utf-8")
        if self._config.tensorboard:
            self._events = self._tensorboard.SummaryWriter(
                str(self._folder.tensorboard), purge_step=len(self.history) + 1
            )
        return super().begin(state, total, unit)

    def record(self, record: Record, state: object, last: bool) -> None:
        """Logs a step, and saves a checkpoint if one is due."""
        super().record(record, state, last)
        with self._folder.metrics.open("a", encoding="utf-8") as lines:
            lines.write(_line(record))
        (_, step), *scalars = record.items()
        if self._events is not None:
            for name, value in scalars:
                self._events.add_scalar(name, value, step)
        if last or time.monotonic() - self._saved_at >= self._config.checkpoint_seconds:
            if self._events is not None:
                self._events.flush()
            self._checkpoints.save((state, self.seconds), self.history)
            self._saved_at = time.monotonic()

    def close(self) -> None:
        """Closes the progress bar and the files."""
        super().close()
        for resource in (self._events, self._checkpoints):
            if resource is not None:
                resource.close()


class FollowingTracker(Tracker):
    """Tracks a fit on every host but the first, and writes nothing."""

    def begin(self, state: State, total: int, unit: str) -> State:
        """Returns the state that the first host resumes from, or else `state`."""
        if (restored := from_first_host(lambda: None)) is not None:
            (state, _), self.history = restored
        return state


def _line(record: Record) -> str:
    return json.dumps(record) + "\n"
