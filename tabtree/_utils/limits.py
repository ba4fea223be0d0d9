"""Refuses a model that cannot fit, before its memory is taken."""

from tabtree.errors import InputError

MAX_VALUES = 2**30  # in a model's variables, or in one array of a step: 4 GiB of float32


def require_fits(n_values: int, what: str, remedy: str) -> None:
    """Raises an `InputError` that names `what` and the `remedy`, if `n_values` is too many."""
    if n_values > MAX_VALUES:
        raise InputError(
            f"{what} would take {n_values:,} values, and the limit is {MAX_VALUES:,}. {remedy}"
        )
