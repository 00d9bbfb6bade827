"""Reading the `space` entries of a study file, and checking them against the hyperparameters' declarations."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, cast

from pydantic import Field, TypeAdapter

from search_spaces.declaration import Dimension, Hyperparameter, Numbers, Range, Space, Value
from study.config.validation import mapping, within
from trainables.errors import InputError


def parse(content: object, hyperparameters: Mapping[str, Hyperparameter]) -> Space:
    if content and not hyperparameters:
        raise InputError("there is no hyperparameter to give values for")
    entries = mapping(content or {}, "hyperparameter", list(hyperparameters))
    space = {}
    for name, given in entries.items():
        with within(name):
            space[name] = _dimension(given, _checker(hyperparameters[name].allowed))
    return space


def _dimension(given: object, check: Callable[[object], Any]) -> Dimension:
    """Read a range, a list of choices, or one fixed value."""
    if not isinstance(given, Mapping):
        values: list[Any] = given if isinstance(given, list) else [given]
        if not values:
            raise InputError("the list of choices is empty")
        checked = list(map(check, values))
        if len(set(checked)) < len(set(map(repr, checked))):  # Optuna takes 1, 1.0 and true for the same choice.
            raise InputError("choices such as 1 and 1.0 cannot be told apart in one list; give each its own model")
        return list(dict.fromkeys(checked))
    bounds = TypeAdapter(Range).validate_python(mapping(given, "key", ["low", "high", "log"]))
    low, high = check(bounds.low), check(bounds.high)
    if low > high:
        raise InputError(f"low ({low}) is above high ({high})")
    if bounds.log and low <= 0:
        raise InputError(f"low must be above 0 on a log scale, not {low}")
    return Range(low, high, bounds.log)


def _checker(allowed: Numbers | tuple[Value, ...] | None) -> Callable[[object], Any]:
    """Return a function that gives back an allowed value, and raises pydantic's error for any other."""
    if allowed is None:
        return _own_value
    if allowed == (False, True):  # `bool` also reads "yes" and "no".
        return TypeAdapter(bool).validate_python
    if isinstance(allowed, tuple):
        return TypeAdapter(cast(Any, Literal)[allowed]).validate_python
    finite: dict[str, Any] = {"allow_inf_nan": False} if allowed.type is float else {}
    bounds = Field(ge=allowed.ge, gt=allowed.gt, le=allowed.le, lt=allowed.lt, strict=True, **finite)
    number: TypeAdapter[Any] = TypeAdapter(cast(Any, Annotated)[allowed.type, bounds])
    return lambda value: value if value in allowed.words else number.validate_python(value)


def _own_value(value: object) -> Value:
    if not isinstance(value, Value):
        raise InputError(f"a choice must be a number, a word or null, not {value!r}; give it under arguments")
    return value
