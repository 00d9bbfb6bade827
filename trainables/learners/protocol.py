"""What a learner must offer. The search, the record, the analysis and prediction know no more of it than this.

A `Learner` starts a `Training` for each run. A finished training gives arrays, and from those the learner loads a
`Fitted` model, in any process and at any later time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from trainables.data import Dataset, Sets
from trainables.data.preprocessing import Prepared
from trainables.learners.calibration import recalibrated
from trainables.learners.training import Params, Recipe, Training
from trainables.storage import Arrays
from trainables.targets import Target
from trainables.targets.base import Scale


class Fitted(Protocol):
    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions [examples, outputs] for preprocessed sets, and single passes [passes, ...] of them.

        The passes show how much order matters. Where it cannot matter, one is enough.
        """


@dataclass(frozen=True)
class _Calibrated:
    model: Fitted
    target: Target
    scale: Scale
    calibration: np.ndarray | None

    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        mean, passes = (recalibrated(self.target, self.scale, p, self.calibration) for p in self.model.predict(sets))
        return mean, passes


@dataclass(frozen=True)
class Learner(ABC):
    """A way to fit a model. It holds no data, so it can be compared, saved as JSON and sent to a worker."""

    family: ClassVar[str]  # Hyperparameters can be declared for a whole family.
    has_epochs: ClassVar[bool] = False  # Without epochs, a second trial with the same settings would show nothing new.
    uses_gpu: ClassVar[bool] = False  # Only then do its runs get a share of one.
    combines: ClassVar[bool] = False  # It waits for the task's other models, and gets their runs as its `members`.

    @abstractmethod
    def start(self, task: Prepared, recipe: Recipe) -> Training:
        """Begin a training, which its caller then advances."""

    @abstractmethod
    def load(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        """Rebuild a model from the `model_arrays` of its training."""

    def load_calibrated(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        """Rebuild a model from all that `Training.arrays` saved of it, which may include a calibration."""
        return _Calibrated(self.load(arrays, params, target, scale), target, scale, arrays.get("calibration"))

    def refusal(self, data: Dataset) -> str | None:
        """Return why it cannot take this task, or None if it can."""
        return None

    def is_random(self, sets: Sets, params: Params) -> bool:
        """Whether two passes over the same example can differ, so that averaging passes changes the prediction."""
        return False
