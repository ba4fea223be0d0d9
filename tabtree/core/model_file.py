"""The model file: one safetensors file of arrays and JSON. `docs/model-file.md` has the format."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from tabtree import __version__
from tabtree._utils.files import replacing
from tabtree._utils.names import require_importable
from tabtree._utils.settings import build, texts_in
from tabtree.core.calibration import Calibration
from tabtree.core.contract import find_model
from tabtree.core.migrations import migrate, migrate_notes
from tabtree.data.encoding.layout import Arrays, Encoder
from tabtree.data.encoding.preprocessing import ENCODERS
from tabtree.data.encoding.targets import TargetEncoder
from tabtree.errors import InputError
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Variables

FORMAT_VERSION = 3
_METADATA_KEY, _CHECKSUM_KEY = "tabtree", "sha256"
# Loading needs none of these settings, so they may name code that cannot be imported.
_TRAINING_ONLY = ("loss", "monitor", "optimiser", "optimiser_options")


def write(
    path: Path,
    name: str,
    config: ModelConfig,
    encoder: Encoder,
    target_encoder: TargetEncoder,
    variables: Variables,
    notes: dict[str, Any],
    calibration: Calibration,
    background: Arrays,
) -> None:
    """Writes a model file in the current format. A crash never leaves half of one.

    Args:
        path: The file to write or replace.
        name: The model's name.
        config: Its settings.
        encoder: The fitted preprocessing of the inputs.
        target_encoder: That of the targets.
        variables: All that the model has learned or drawn.
        notes: Anything that JSON can hold, about where the model came from.
        calibration: What held-out rows said of its probabilities or errors.
        background: The encoded rows that attributions compare with.

    Raises:
        InputError: If another process could not load the model from its names and arrays.
    """
    if not config.has_model_file:
        raise InputError(
            f"{name} has no model file, since only a pickle could hold a scikit-learn estimator. "
            "`tabtree run` keeps its scores and predictions."
        )
    for_predicting = {k: v for k, v in vars(config).items() if k not in _TRAINING_ONLY}
    for text in texts_in([name, for_predicting]):
        require_importable(text)
    inputs, input_arrays = encoder.state()
    tree = {"variables": variables, "inputs": input_arrays, "background": background}
    tree["calibration"] = {k: v for k, v in vars(calibration).items() if v is not None}
    # safetensors writes an array's memory as it lies, which scrambles a transposed one.
    arrays = {
        key: np.asarray(array, order="C")
        for key, array in traverse_util.flatten_dict(tree, sep="/").items()
    }
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": name,
        "config": dataclasses.asdict(config),
        "inputs": {"kind": encoder.kind, **inputs},
        "targets": target_encoder.state(),
        "notes": notes,
    }
    text = json.dumps(description, default=lambda numpy_value: numpy_value.tolist())
    arrays[_CHECKSUM_KEY] = np.frombuffer(_checksum(text, arrays), np.uint8)
    content = safetensors.numpy.save(arrays, {_METADATA_KEY: text})
    with replacing(path) as temporary:
        temporary.write_bytes(content)  # `save_file` would ignore the umask


def read(path: Path) -> tuple[Any, ...]:
    """Reads a model file of any format so far. It runs no code that the file names.

    Returns:
        The arguments of `write` that follow its path, brought up to today's names and settings.

    Raises:
        InputError: If the file is absent, damaged, foreign or of a newer format.
    """
    description, arrays = _read(path)
    try:
        name, settings = description["model"], description["config"]
        notes = dict(description.get("notes", {}))
        if description["format_version"] < 3:
            name, settings = migrate(name, settings)
            notes = migrate_notes(name, notes)
        model = find_model(name, may_import=False)
        tree = traverse_util.unflatten_dict(arrays, sep="/")
        inputs = description["inputs"]
        return (
            name,
            build(model.Config, settings),
            ENCODERS[inputs["kind"]].from_state(inputs, tree.get("inputs", {})),
            TargetEncoder.from_state(description["targets"]),
            tree["variables"],
            notes,
            Calibration(**tree.get("calibration", {})),
            tree.get("background", {}),
        )
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model file: {error!r}.") from error


def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"There is no model file at {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            description = _description(path, header)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        with path.open("rb") as raw:
            start = raw.read(10)
        # A safetensors file starts with the 8-byte length of its JSON header.
        if not start or start[8:] == b'{"':
            raise InputError(f"{path} is truncated or damaged ({error}).") from error
        raise InputError(f"{path} is not a tabtree model file.") from error
    if _CHECKSUM_KEY in arrays or description["format_version"] > 1:
        stored = arrays.pop(_CHECKSUM_KEY, np.zeros(0)).tobytes()
        if stored != _checksum(header[_METADATA_KEY], arrays):
            raise InputError(f"{path} is damaged: its content does not match its checksum.")
    return description, arrays


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.digest()


def _description(path: Path, header: dict[str, str]) -> dict[str, Any]:
    if _METADATA_KEY not in header:
        raise InputError(f"{path} is a safetensors file, but not a tabtree model file.")
    try:
        description = json.loads(header[_METADATA_KEY])
        is_newer = description["format_version"] > FORMAT_VERSION
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged model file: {error!r}.") from error
    if is_newer:
        raise InputError(
            f"{path} has the newer format version {description['format_version']}; this tabtree "
            f"reads up to version {FORMAT_VERSION}. Upgrade tabtree."
        )
    return description
