"""Builds a model's network, or the subclass of it that the setting `network` names."""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn

from tabtree._utils.names import find
from tabtree._utils.settings import Named, Options, no_options, settings
from tabtree.errors import InputError, listing
from tabtree.layers.modules import declared_fields, is_module_class, make_module
from tabtree.training.config import TrainConfig


@settings
class NetworkConfig(TrainConfig):
    """Holds the settings of a model that is built around one of tabtree's Flax modules.

    The class variable `networks` lists those modules, each with the settings under which the model
    uses it.

    Attributes:
        network: A subclass of the model's Flax module, or its dotted name, to train in that
            module's place. None trains the built-in one.
        network_options: Values for those fields of the network that are not settings of the model.
    """

    networks: ClassVar[dict[type[nn.Module], dict[str, Any]]]

    network: Named | None = None
    network_options: Options = no_options()


def network_class(
    config: NetworkConfig, may_import: bool, *built_in: type[nn.Module]
) -> type[nn.Module]:
    """Returns the class that the setting `network` names, or else the first built-in one."""
    if config.network is None:
        return built_in[0]
    cls = find("network", config.network, {}, may_import)
    if not (is_module_class(cls) and issubclass(cls, built_in)):
        bases = " or ".join(base.__name__ for base in built_in)
        raise InputError(f"The network {config.network!r} is not a subclass of {bases}.")
    return cls


def make_network(
    config: NetworkConfig, built_in: type[nn.Module], may_import: bool, **fixed: Any
) -> Any:
    """Builds the built-in network, or the user's subclass of it, with its `network_options`.

    Args:
        config: The model's settings.
        built_in: The class of the model's built-in network.
        may_import: Whether a dotted name may be imported. It is false for a loaded model.
        **fixed: The fields that the data and the settings decide.
    """
    cls, built_in_defaults = network_class(config, may_import, built_in), _defaults(built_in)
    overruled = [
        f"{name}={default!r}"
        for name, default in _defaults(cls).items()
        if name in fixed
        and default not in (built_in_defaults.get(name), fixed[name], dataclasses.MISSING)
    ]
    if overruled:
        raise InputError(
            f"{cls.__name__} has the defaults {listing(overruled)}, which the model's settings "
            "would overrule. Give the settings those values, or leave them out of the class."
        )
    return make_module(cls, config.network_options, "'network_options'", may_import, **fixed)


def _defaults(cls: type[nn.Module]) -> dict[str, Any]:
    return {field.name: field.default for field in declared_fields(cls)}
