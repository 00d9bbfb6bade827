"""The `space` entries of a study file."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from search_spaces import Range, Space, Value
from study.config.validation import Count, mapping, within
from trainables.errors import InputError

# What each hyperparameter can be, whatever its range.
_DOMAINS: dict[str, TypeAdapter[Any]] = {
    "hidden_size": TypeAdapter(Annotated[int, Field(ge=1, le=4096, strict=True)]),
    "truncate_k": TypeAdapter(Annotated[int, Field(ge=1, strict=True)]),
    "train_k": TypeAdapter(Annotated[int, Field(ge=1, strict=True)]),
    "mc_samples": TypeAdapter(Annotated[int, Field(ge=1, le=1000, strict=True)]),
    "learning_rate": TypeAdapter(Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]),
    "batch_size": TypeAdapter(Count),
    "input_dropout": TypeAdapter(Annotated[float, Field(ge=0, lt=1, strict=True)]),
}
_BUILT_IN_DOMAINS: dict[str, TypeAdapter[Any]] = {
    "cell": TypeAdapter(Literal["lstm", "gru"]),
    "arity": TypeAdapter(Annotated[int, Field(ge=1, le=3, strict=True)]),
    "pooling": TypeAdapter(Literal["extremes", "moments", "all"]),
    "deviation": TypeAdapter(Literal["none", "members", "both"]),
    "pairs": TypeAdapter(bool),
    "repeats": TypeAdapter(bool),
}
_OR_ALL = ("truncate_k", "train_k")
_ANY_VALUE: TypeAdapter[Any] = TypeAdapter(Value)


def parse(content: object, names: list[str], built_in: bool = True) -> Space:
    """`names` may be searched. A user's own model may give the names of built-in ones another meaning."""
    known, ranges = _DOMAINS | (_BUILT_IN_DOMAINS if built_in else {}), mapping(content or {}, "hyperparameter", names)
    return {key: _dimension(key, given, known.get(key, _ANY_VALUE).validate_python) for key, given in ranges.items()}


def _dimension(key: str, given: object, check: Callable[[object], Any]) -> Range | list[Value]:
    """A range, a list of choices, or one fixed value."""
    with within(key):
        if not isinstance(given, Mapping):
            values: list[Any] = given if isinstance(given, list) else [given]
            if not values:
                raise InputError("the list of choices is empty")
            return list(dict.fromkeys(v if key in _OR_ALL and v == "all" else check(v) for v in values))
        bounds = TypeAdapter(Range).validate_python(mapping(given, "key", ["low", "high", "log"]))
        low, high = check(bounds.low), check(bounds.high)
        if low > high:
            raise InputError(f"low ({low}) is above high ({high})")
        if bounds.log and low <= 0:
            raise InputError(f"low must be above 0 on a log scale, not {low}")
        return Range(low, high, bounds.log)
