"""The ranges that a study searches for each model, and the presets: study files that ship with the package."""

from dataclasses import dataclass
from pathlib import Path

Value = bool | int | float | str


@dataclass(frozen=True)
class Range:
    """From low to high, both included; whole numbers if both are."""

    low: int | float
    high: int | float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low}..{self.high}{' (log)' if self.log else ''}"


Space = dict[str, Range | list[Value]]

COMMON: Space = {
    "hidden_size": Range(8, 128, log=True),
    "truncate_k": [4, 16, 64, 256, "all"],
    "train_k": ["all"],
    "mc_samples": [1, 5, 20],
    "learning_rate": Range(1e-3, 5e-2, log=True),
    "batch_size": [16, 32, 128],
    "input_dropout": [0.0, 0.25, 0.5],
}
_GATED: Space = {**COMMON, "cell": ["lstm", "gru"]}
_EARLY: Space = {**COMMON, "hidden_size": Range(4, 32, log=True)}  # their initial weights suit small networks only
_DEEP: Space = {**COMMON, "hidden_size": Range(16, 128, log=True), "learning_rate": Range(5e-4, 1e-2, log=True)}

SPACES: dict[str, Space] = {
    "deepsets": COMMON,
    "mi_cnn": COMMON,
    "j_lstm": _GATED,
    "h_lstm": _GATED,
    "hats": _GATED,
    "elman": _EARLY,
    "williams_zipser": _EARLY,
    "lstm97": _EARLY,
    "janossy": {**_DEEP, "arity": [1, 2, 3]},
    "set_transformer": {**_DEEP, "hidden_size": Range(16, 64, log=True)},
    "symmetric": {
        **_DEEP,
        "pooling": ["extremes", "moments", "all"],
        "deviation": ["none", "members", "both"],
        "pairs": [False, True],
        "repeats": [False, True],
    },
}

# Of the default numbers for truncate_k, only those that leave the mean example at most so many elements are searched.
AFFORDABLE_ELEMENTS = 1000
# Where an epoch over whole sets would pass both that and this many elements, training samples them (train_k).
EPOCH_ELEMENTS = 2_000_000
# Of the default batch sizes, the two largest that give an epoch so many steps are searched, or else the smallest.
LEAST_STEPS = 4
OPENING_STEPS = 64
# By default, input_dropout is searched only where a model would memorise: few examples, and many real columns.
FEW_EXAMPLES, MANY_REALS = 1000, 16

REDUCTION = 3  # one trial in so many goes on from each rung
FIRST_RUNG = 3  # no trial is judged on fewer epochs

_USUAL: dict[str, Value] = {
    "hidden_size": 24,
    "truncate_k": "all",
    "mc_samples": 5,
    "learning_rate": 0.015,
    "cell": "lstm",
    "input_dropout": 0.5,
}
_SLOWER: dict[str, Value] = {**_USUAL, "hidden_size": 48, "learning_rate": 0.004}
_OPENINGS: dict[str, list[dict[str, Value]]] = {
    "janossy": [{**_SLOWER, "arity": 2}],
    "set_transformer": [{**_SLOWER, "hidden_size": 32}],
    "symmetric": [
        {**_SLOWER, "pooling": "extremes", "deviation": "members", "pairs": False, "repeats": False},
        {**_SLOWER, "learning_rate": 0.008, "pooling": "all", "deviation": "none", "pairs": True, "repeats": True},
    ],
}


def rungs(epochs: int) -> list[int]:
    """The epochs after which a trial is judged: a ninth and a third of all. Before that it is still warming up."""
    return [rung for rung in (epochs // REDUCTION**2, epochs // REDUCTION) if rung >= FIRST_RUNG]


def openings(model: str, examples: int) -> list[dict[str, Value]]:
    """A pair's first trials take these where its space allows, so that even a tiny budget holds a sound trial."""
    return [params | {"batch_size": examples // OPENING_STEPS} for params in _OPENINGS.get(model, [_USUAL])]


PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
