"""What the declaration of a hyperparameter holds. The declarations themselves are in `hyperparameters`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Value = bool | int | float | str | None


@dataclass(frozen=True)
class Range:
    """The numbers from low to high, both included. They are whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low}..{self.high}{' (log)' if self.log else ''}"


Dimension = Range | list[Value]  # what is searched of one hyperparameter
Space = dict[str, Dimension]


@dataclass(frozen=True)
class Numbers:
    """The numbers that a study file may give. The bounds have the names of Python's comparisons."""

    type: type[int] | type[float]
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None
    words: tuple[str, ...] = ()  # These are allowed too.


@dataclass(frozen=True)
class Context:
    """What a rule may know of a task and a model. It never knows which data set it is."""

    examples: int  # for training
    reals: int  # columns
    tokens: int  # columns
    largest_set: int  # elements in a member set
    most_members: int
    mean_elements: Callable[[int], float]  # of a training example, if each member set keeps at most so many
    is_random: Callable[[dict[str, Value]], bool]  # whether order can move the model's output under these settings
    own_model: bool
    given: frozenset[str]  # the hyperparameters whose values the study file gives
    space: Space = field(default_factory=dict)  # what has been decided for the hyperparameters declared earlier


# A rule narrows the values to search. It returns None to leave the hyperparameter out.
Rule = Callable[[Dimension, Context], Dimension | None]


def unchanged(values: Dimension, context: Context) -> Dimension:
    return values


@dataclass(frozen=True)
class Hyperparameter:
    name: str
    meaning: str  # for the manual
    stage: Literal["model", "training", "inference"]  # Those of the model go to its constructor.
    learners: tuple[str, ...]  # the names of the learners that have it, or of whole families
    allowed: Numbers | tuple[Value, ...] | None  # None allows any value.
    default: Dimension
    default_for: Mapping[str, Dimension] = field(default_factory=dict)  # by the name of a learner or a family
    neutral: Value = None  # the value that it has in effect where it is left out, if there is one
    # Drops the values that cannot change a result. It applies to the user's values too.
    restrict: Rule = unchanged
    # Suits the default values to the data, after `restrict`. It never touches the user's values.
    suit: Rule = unchanged
    # Whether it can matter in a trial with these other settings. If not, the trial takes the neutral value.
    condition: Callable[[dict[str, Value], Context], bool] | None = None

    @property
    def is_built_in(self) -> bool:
        """It is False for an argument of a user's own class."""
        return bool(self.learners)

    def dimension(self, values: Dimension, context: Context) -> Dimension | None:
        """Return what is searched of these values for a pair, or None if the hyperparameter is left out."""
        restricted = self.restrict(values, context)
        if restricted is None or self.name in context.given:
            return restricted
        return self.suit(restricted, context)
