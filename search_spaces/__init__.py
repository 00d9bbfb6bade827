"""The ranges that a study searches for each model, and the presets: study files that ship with the package."""

from dataclasses import dataclass
from pathlib import Path

Value = int | float | str


@dataclass(frozen=True)
class Range:
    """From low to high, both included; whole numbers if both are."""

    low: int | float
    high: int | float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low}..{self.high}{' (log)' if self.log else ''}"


Space = dict[str, Range | list[Value]]

_COMMON: Space = {
    "hidden_size": Range(8, 128, log=True),
    "truncate_k": [4, 16, 64, 256, "all"],
    "mc_samples": [1, 5, 20],
    "learning_rate": Range(1e-3, 5e-2, log=True),
    "batch_size": [32, 128],
}

SPACES: dict[str, Space] = {
    "deepsets": _COMMON,
    "mi_cnn": _COMMON,
    "j_lstm": _COMMON,
    "h_lstm": _COMMON,
    "hats": _COMMON,
}

# A pair's first trial takes these where its space allows, so that even a tiny budget holds one sound trial.
FIRST_TRIAL: dict[str, Value] = {
    "hidden_size": 24,
    "truncate_k": "all",
    "mc_samples": 5,
    "learning_rate": 0.015,
    "batch_size": 128,
}

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
