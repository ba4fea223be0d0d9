"""An estimator's `__init__`, made from its model's `Config` so that each setting is stated once."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from tabtree.errors import unknown


def config_defaults(config: type) -> dict[str, Any]:
    """scikit-learn allows no mutable default, so None stands for one that a factory makes."""
    return {
        field.name: None if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(config)
    }


def storing_init(defaults: Mapping[str, Any]) -> Callable[..., None]:
    """An `__init__` that stores its keywords unchanged, with the signature scikit-learn reads."""

    def __init__(self: Any, **given: Any) -> None:
        for name in given.keys() - defaults.keys():
            raise TypeError(str(unknown("parameter", name, defaults)))
        vars(self).update(defaults, **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, default=v) for name, v in defaults.items()]
    itself = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(__init__)["__signature__"] = inspect.Signature([itself, *parameters])
    return __init__
