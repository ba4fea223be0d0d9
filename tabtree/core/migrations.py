"""Brings what tabtree 0.1 stored, in model files and run folders, up to today's names and settings.

The values here describe released files. They never follow a change of today's defaults.
"""

from collections.abc import Mapping
from typing import Any

from tabtree.training.optimisers import ignores_setting

# By model: the settings that older files lack, with the values that mean what those files did.
# A setting whose default already means that needs no entry.
_MISSING_SETTINGS: dict[str, dict[str, Any]] = {
    "bgnn": {"residual": False},
    "gin": {"reads_input": False, "norm_after_mlp": False},
    "grove": {"category_pairs": 0},
    "tabm": {"n_bins": 0},
}

# Grove's parts were settings of "dofen". With these values they were off.
_GROVE_PARTS_OFF: dict[str, Any] = {
    "own_thresholds": False,
    "n_trees": None,
    "disjoint_forests": False,
    "oblique": False,
    "expand_columns": False,
    "gentle": False,
}
# The other defaults of that "dofen", where Grove's differ. Format 1 does not store all of them.
_DOFEN_DEFAULTS: dict[str, Any] = {
    "depth": 4,
    "n_forests": 100,
    "hidden_size": 128,
    "weight_layers": 2,
    "column_choice": "random",
    "scaling": "quantile",
    "n_bags": 1,
    "epochs": 500,
    "batch_size": 256,
    "patience": None,
    "overshoot": 0.0,
    "tolerance": 0.0,
    "average_epochs": 0.0,
    "schedule": "constant",
    "warmup_epochs": 0,
    "learning_rate": 1e-3,
    "beta2": None,
    "weight_decay": 0.0,
}


def migrate(model_name: str, settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns today's name and settings for a model that tabtree 0.1 stored.

    Args:
        model_name: The stored name of the model.
        settings: Its stored settings. They are not changed.

    Returns:
        The name, and the keywords for that model's `Config`. A "dofen" that used any part of
        Grove is a "grove".

    Example:
        >>> migrate("dofen", {"m": 8, "oblique": False})
        ('dofen', {'m': 8})
        >>> migrate("dofen", {"own_thresholds": True})[0]
        'grove'
        >>> migrate("mylab.model", {"m": 8, "own_thresholds": False})
        ('mylab.model', {'m': 8})
    """
    migrated = dict(settings)
    is_dofen = model_name in ("dofen", "tabtree.models.dofen")
    if is_dofen and _uses_grove(migrated):
        model_name, migrated = "grove", _GROVE_PARTS_OFF | _DOFEN_DEFAULTS | migrated
    # A user's model whose `Config` extends DOFEN's stored those settings too.
    elif is_dofen or ("own_thresholds" in migrated and not _uses_grove(migrated)):
        migrated = {key: migrated[key] for key in migrated if key not in _GROVE_PARTS_OFF}
    if model_name == "lightgbm" and migrated.get("max_depth") is not None:
        migrated.setdefault("max_leaves", 31)  # a depth did not lift the library's limit
    migrated = _MISSING_SETTINGS.get(model_name, {}) | migrated
    return model_name, _with_optimiser_defaults(model_name, migrated)


def migrate_notes(model_name: str, notes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the notes of a model file of format 1 or 2, naming today's estimator and parameters.

    Args:
        model_name: The model's name, as `migrate` gives it.
        notes: The stored notes. They are not changed.
    """
    record = notes.get("estimator", {})
    if record.get("class") not in ("DOFENClassifier", "DOFENRegressor"):
        return dict(notes)
    # These were recorded as "auto". The settings hold what that stood for.
    resolved = {*_GROVE_PARTS_OFF} if model_name == "grove" else {*_GROVE_PARTS_OFF, "overshoot"}
    stored = record.get("parameters", {})
    record = {**record, "parameters": {key: stored[key] for key in stored if key not in resolved}}
    if model_name == "grove":
        record["class"] = record["class"].replace("DOFEN", "Grove")
    return {**notes, "estimator": record}


def _with_optimiser_defaults(model_name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """In 0.1, Adam's β₁ and β₂ stood for the optimiser's own, and a β that it lacked was unused."""
    if not {"momentum", "beta2"} <= settings.keys():
        return settings
    migrated = dict(settings)
    for name, adams_value in (("momentum", 0.9), ("beta2", 0.999)):
        if ignores_setting(settings.get("optimiser", "adamw"), name):
            del migrated[name]
        elif settings[name] == adams_value and "." in model_name:
            del migrated[name]  # a user's `Config` may declare it as a plain float
        elif settings[name] == adams_value:
            migrated[name] = None
    return migrated


def _uses_grove(settings: Mapping[str, Any]) -> bool:
    has_part = any(settings.get(name, off) != off for name, off in _GROVE_PARTS_OFF.items())
    return has_part or settings.get("weight_layers") == 0
