"""Heidl et al.'s eight functions of a set of 15 to 30 numbers, uniform between -0.5 and 0.5 (their table 1)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainables.data import Dataset, Sets
from trainables.tasks.common import require_between, thirds

SIZES = np.arange(15, 31)
SETS_PER_DRAW = 4096  # sets of one size are drawn this many at a time
STRICT_BINS = 25


@dataclass(frozen=True)
class Aggregation(ABC):
    """Predict a function of a set of numbers. `equalized` removes what the set's size reveals about the target.

    `true` is the paper's scheme: equally many examples of each size, all from the central 60% of targets. `strict` also
    gives every size the same histogram of targets, within the part of that range that every size reaches.
    """

    equalized: bool | Literal["strict"] = False
    order: Literal["shuffled", "sorted"] = "shuffled"
    examples: int = 10_000  # in each of the three splits

    def __post_init__(self) -> None:
        require_between("examples", self.examples, 10, 100_000)

    @abstractmethod
    def function(self, x: np.ndarray) -> np.ndarray:
        """Return the target of each set. `x` has shape [sets, size], and each row is sorted."""

    def load(self, rng: np.random.Generator) -> Dataset:
        edges, count = self._bin_edges(rng), 3 * self.examples
        cells = len(SIZES) * (len(edges) - 1)  # a cell is one combination of a size and a bin of targets
        if self.equalized:
            cell = np.concatenate([rng.permutation(np.resize(rng.permutation(cells), self.examples)) for _ in range(3)])
        else:
            cell = rng.integers(cells, size=count)
        sizes, bins = SIZES[cell % len(SIZES)], cell // len(SIZES)

        # Rejection sampling: draw sets until each example has one whose target falls in the example's bin.
        values, targets = np.zeros((count, SIZES[-1])), np.zeros(count)
        for size in SIZES.tolist():
            waiting = [np.flatnonzero((sizes == size) & (bins == i)) for i in range(len(edges) - 1)]
            while any(map(len, waiting)):
                x, y = self._draw(size, rng)
                drawn_bins = np.digitize(y, edges) - 1
                for i, examples in enumerate(waiting):
                    taken = np.flatnonzero(drawn_bins == i)[: len(examples)]
                    filled, waiting[i] = examples[: len(taken)], examples[len(taken) :]
                    values[filled, :size], targets[filled] = x[taken], y[taken]

        train, validation, test = thirds(self.examples)
        scaled = (targets - targets[train].mean()) / (6 * targets[train].std()) + 0.5  # equation 3
        reals = values[np.arange(SIZES[-1]) < sizes[:, None]][:, None]
        sets = Sets.of(sizes, np.ones(count, np.int64), reals=reals, ordered=self.order == "sorted")
        return Dataset(sets, scaled.round(9), "real", "correlation", train, validation, test)

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x = np.sort(rng.random((SETS_PER_DRAW, size)) - 0.5)
        return x, self.function(x)

    def _bin_edges(self, rng: np.random.Generator) -> np.ndarray:
        """Return the edges of the target bins, estimated from a pilot sample. Without equalizing there is one bin."""
        if not self.equalized:
            return np.array([-np.inf, np.inf])
        pilot = np.stack([self._draw(size, rng)[1] for size in SIZES.tolist()])
        low, high = np.quantile(pilot, [0.2, 0.8])
        if self.equalized != "strict":
            return np.array([low, high])
        lows, highs = np.quantile(pilot, [0.01, 0.99], axis=1)
        common = pilot[(pilot >= max(low, lows.max())) & (pilot <= min(high, highs.min()))]
        return np.quantile(common, np.linspace(0, 1, STRICT_BINS + 1))


class Max(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return x[:, -1]


class MaxAbs(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x).max(1)


class Norm(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(x, axis=1)


class MeanNorm(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(x, axis=1) / x.shape[1]


class SumMax2(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return x[:, -2:].sum(1)


class SumMax2Abs(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return np.sort(np.abs(x))[:, -2:].sum(1)


class Sum(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return x.sum(1)


class MinDist(Aggregation):
    def function(self, x: np.ndarray) -> np.ndarray:
        return np.diff(x).min(1)
