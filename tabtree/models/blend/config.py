"""The blend's settings, and those of its members."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from tabtree._utils.names import Name, is_dotted
from tabtree._utils.settings import Count, build, frozen, settings
from tabtree.core.contract import Model, as_variant, check_names, find_model
from tabtree.data.encoding.layout import Scaling, TaskKind
from tabtree.errors import InputError
from tabtree.training.config import LossConfig, ModelConfig, TrainConfig

# Under a time limit the quick ones come first, and Grove gets all the time that they leave.
DEFAULT_MEMBERS = ("boosted_trees", "linear", "extra_trees", "grove")
# The members read the same encoded rows, learn the same statistic and hold out the same folds.
SHARED_SETTINGS = ("scaling", "monitor", "calibrate", "loss", "quantile", "tweedie_power", "n_bags")


class Member(NamedTuple):
    """Holds one member of a blend, ready to be fitted or to predict.

    Attributes:
        name: The name of its model.
        model: That model's module.
        config: Its settings, with those that the blend decides.
    """

    name: str
    model: Model
    config: ModelConfig


def as_pairs(members: Any) -> list[tuple[Any, Mapping[str, Any]]]:
    """Returns each member with its settings, from any form that the setting `members` takes."""
    if isinstance(members, str):
        members = members.split(",")
    elif isinstance(members, Mapping):
        members = list(members.items())
    if not (isinstance(members, list | tuple) and members):
        raise InputError(f"'members' must list at least one model, but is {members!r}.")
    pairs = [tuple(one) if isinstance(one, list | tuple) else (one, {}) for one in members]
    for pair in pairs:
        if len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise InputError(
                f"A member is a model or a pair such as ('grove', {{'depth': 4}}), not {pair!r}."
            )
        if shared := [name for name in SHARED_SETTINGS if name in pair[1]]:
            raise InputError(f"All members share the setting {shared[0]!r}. Give it to the blend.")
    return pairs


def unshared(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a model's settings without those that a blend decides for all its members."""
    return {name: value for name, value in values.items() if name not in SHARED_SETTINGS}


@settings
class Config(LossConfig):
    """Holds the settings of the blend.

    Attributes:
        members: The models to blend. Each is a name such as "lcn" or "catboost", a user's model or
            Flax module, or a pair of one of those and a dictionary of its settings. A dictionary
            from names to settings serves too. The estimators also take unfitted estimators, ours
            or scikit-learn's. All members share the blend's `scaling`, `monitor`, loss and folds.
        n_bags: The number of folds. Each member is fitted once for each, and those are averaged.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = TrainConfig.tasks
    expand_columns: ClassVar[bool] = True  # so the encoder flags missing values

    members: Any = DEFAULT_MEMBERS
    n_bags: Count = 8
    scaling: Scaling = "ranks"
    calibrate: bool = True

    def __post_init__(self) -> None:
        if self.keeps_best:
            raise ValueError("Give 'patience' or 'restore_best' to a member, and not to the blend.")
        # With every setting spelled out, a stored config outlasts a change of a member's defaults.
        # A dotted name waits for `for_rows`, since opening a model file must import nothing.
        members = []
        for name, values in as_pairs(self.members):
            if not (isinstance(name, str) or callable(name)):
                raise ValueError(f"{name!r} is not a model, or the name of one.")
            name = Name.of(name)
            if name.target is None and not is_dotted(name):
                config = self._member(name, values, may_import=False).config
                # `replace` converts the defaults too, so that 1024 is 1024.0 as it is once stored.
                values = unshared(vars(dataclasses.replace(config)))
            members.append((name, values))
        object.__setattr__(self, "members", frozen(members))

    @property
    def needs_validation(self) -> bool:
        """True, since held-out rows choose the weights."""
        return True

    @property
    def has_model_file(self) -> bool:
        """Whether a model file can hold every member."""
        return all(self.member(n, True).config.has_model_file for n in range(len(self.members)))

    @property
    def labels(self) -> list[str]:
        """What each member is called: its name, and from the second of a kind on a number."""
        names = [str(name) for name, _ in self.members]
        repeats = [names[: number + 1].count(name) for number, name in enumerate(names)]
        return [name if n == 1 else f"{name} {n}" for name, n in zip(names, repeats, strict=True)]

    def member(self, number: int, may_import: bool = False) -> Member:
        """Returns the member at this place in `members`.

        Args:
            number: Its place.
            may_import: Whether a dotted name may be imported, which one from a file may not.
        """
        name, values = self.members[number]
        return self._member(name, values, may_import)

    def for_rows(self, n_rows: int) -> Self:
        """Returns the config with all settings of every member, and a value for each "auto"."""
        members = [self.member(number, may_import=True) for number in range(len(self.members))]
        for member in members:
            check_names(member.config)
        pairs = [(name, unshared(vars(config.for_rows(n_rows)))) for name, _, config in members]
        return dataclasses.replace(self, members=pairs)

    def search_space(self) -> dict[str, str]:
        """Returns the choices that `tabtree tune` searches by default."""
        return {"scaling": "ranks,quantile,standard"}

    def _member(self, name: str, values: Mapping[str, Any], may_import: bool) -> Member:
        name, implied = as_variant(name, may_import)
        model = find_model(name, may_import)
        if model.Config.takes_graphs or model.Config is Config:
            raise InputError(f"A blend takes single models of tables, which {name!r} is not.")
        shared = {setting: getattr(self, setting) for setting in _shared_with(model.Config)}
        try:
            return Member(name, model, build(model.Config, {**implied, **values, **shared}))
        except InputError as error:
            raise InputError(f"The member {name!r} cannot be made. {error}") from error


def _shared_with(config_class: type[ModelConfig]) -> Iterable[str]:
    yield from ("scaling", "monitor")
    if issubclass(config_class, LossConfig):
        yield from ("loss", "quantile", "tweedie_power")
    if issubclass(config_class, TrainConfig):
        yield "n_bags"
