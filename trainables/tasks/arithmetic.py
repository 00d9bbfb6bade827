"""HATS's arithmetic tasks (section 5.1): four member sets of m digits, drawn with replacement."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trainables.data import Dataset, Sets
from trainables.tasks.common import require_between, thirds

MEMBERS = 4
DIGITS = np.arange(10)
MOST_ELEMENTS = 10**8


@dataclass(frozen=True)
class Arithmetic(ABC):
    m: int = 5
    examples: int = 10_000  # in each of the three splits
    classes: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        require_between("examples", self.examples, 10, 1_000_000)
        require_between("m", self.m, 1, MOST_ELEMENTS // (3 * self.examples * MEMBERS))

    @abstractmethod
    def label(self, holds: np.ndarray) -> np.ndarray:
        """Return each example's target. holds[example, member, digit] is whether that member set has that digit."""

    def load(self, rng: np.random.Generator) -> Dataset:
        count = 3 * self.examples
        digits = rng.integers(len(DIGITS), size=(count, MEMBERS, self.m))
        holds = np.zeros((count, MEMBERS, len(DIGITS)), bool)
        np.put_along_axis(holds, digits, True, axis=2)
        sets = Sets.of(np.full(count * MEMBERS, self.m), np.full(count, MEMBERS), tokens=digits.reshape(-1, 1))
        train, validation, test = thirds(self.examples)
        targets = self.label(holds).astype(np.float64)
        return Dataset(
            sets, targets, "classes" if self.classes else "integer", "accuracy", train, validation, test, self.classes
        )


class IntersectionBinary(Arithmetic):
    classes = ("empty", "not empty")

    def label(self, holds: np.ndarray) -> np.ndarray:
        return np.any(holds.all(1), axis=1)


class IntersectionSum(Arithmetic):
    def label(self, holds: np.ndarray) -> np.ndarray:
        return holds.all(1) @ DIGITS


class UnionSum(Arithmetic):
    def label(self, holds: np.ndarray) -> np.ndarray:
        return holds.any(1) @ DIGITS


class UniqueCount(Arithmetic):
    def label(self, holds: np.ndarray) -> np.ndarray:
        return np.sum(holds.any(1), axis=1)
