"""The ways to describe a bag by a row of features. Each gives one or more views: matrices [examples, columns]."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from trainables.data import Sets
from trainables.data.sets import ranges
from trainables.learners.pooled.pooling import BLOCK_VALUES, Vectors, mean_over_bags, pool, reduced, sample_elements
from trainables.storage import Arrays

CLIP = 6  # standard deviations; one wild value must not decide a distance
SAMPLED_ELEMENTS = 2000  # The typical distance between elements is taken from about this many.
EMBEDDING_WIDTHS = (1, 3, 8)  # Elements at the typical distance have a similarity of exp(-width).
MOST_PROJECTIONS, LEAST_PROJECTIONS = 1000, 64
PROJECTED_VALUES = 3e8  # Larger data gets fewer projections, so that its elements give about this many values.


@dataclass(frozen=True)
class Features:
    """All fields are arrays, so that they can be saved as they are."""

    tokens: np.ndarray  # as in Vectors

    def views(self, sets: Sets, examples: np.ndarray) -> list[np.ndarray]:
        raise NotImplementedError

    def cost(self, reals: int) -> float:
        """Return the multiply-adds for each element."""
        raise NotImplementedError

    def vectors(self, sets: Sets, rows: np.ndarray) -> np.ndarray:
        return Vectors(self.tokens)(sets, rows).clip(-CLIP, CLIP)

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray, params: dict[str, Any], rng: np.random.Generator) -> Self:
        raise NotImplementedError


@dataclass(frozen=True)
class Moments(Features):
    """Statistics of each column. One view has the means alone, and one has all, with the sizes of the sets."""

    kinds: np.ndarray  # "mean", "all" or both
    nested: np.ndarray  # whether the training examples were sets of sets

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray, params: dict[str, Any], rng: np.random.Generator) -> Self:
        kinds = ["mean", "all"] if params["statistics"] == "blend" else [params["statistics"]]
        return cls(Vectors.fit(sets, examples).tokens, np.array(kinds), np.array(sets.counts[examples].max() > 1))

    def views(self, sets: Sets, examples: np.ndarray) -> list[np.ndarray]:
        width, elements = Vectors(self.tokens).width(sets), sets.elements()[examples, None]
        found = pool(sets, examples, lambda rows: self.vectors(sets, rows), width)
        reals = sets.reals.shape[1]
        # A token's mean is its share. Its spread follows from that, and its count says more than its extremes.
        columns = [found.mean, found.low[:, :reals], found.high[:, :reals], found.spread[:, :reals]]
        columns += [np.log1p(found.mean[:, reals:] * elements), np.log1p(elements)]
        if self.nested and "all" in self.kinds:
            members = reduced(self._member_means(sets, examples, width), len(examples), width + 1)
            columns += [*members, np.log1p(sets.counts[examples, None])]
        return [found.mean if kind == "mean" else np.hstack(columns, dtype=found.mean.dtype) for kind in self.kinds]

    def cost(self, reals: int) -> float:
        return 4 * (reals + len(self.tokens)) * (1 + int(self.nested))

    def _member_means(self, sets: Sets, examples: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each member set's mean and the logarithm of its size, with the place of its example."""
        entries = ranges(sets.example_offsets[examples], sets.counts[examples])
        owners = np.arange(len(examples)).repeat(sets.counts[examples])
        members = replace(sets, example_offsets=np.arange(len(sets.members) + 1))  # Each is an example of its own.
        for part in np.array_split(np.arange(len(entries)), len(entries) * width // BLOCK_VALUES + 1):
            means = pool(members, entries[part], lambda rows: self.vectors(sets, rows), width).mean
            yield np.column_stack([means, np.log1p(sets.sizes[entries[part]])]), owners[part]


@dataclass(frozen=True)
class Projections(Features):
    """The extremes of a bag along random directions. They outline its hull, and so notice a single unusual element."""

    directions: np.ndarray  # [width, projections], scaled so that typical elements lie a distance of 1 apart

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray, params: dict[str, Any], rng: np.random.Generator) -> Self:
        unfitted = Features(Vectors.fit(sets, examples).tokens)
        sample = unfitted.vectors(sets, sample_elements(sets, examples, SAMPLED_ELEMENTS, rng)[0])
        distance = np.sqrt(2 * sample.var(0).sum()) if len(sample) else 0.0
        affordable = PROJECTED_VALUES / max(sets.elements()[examples].sum(), 20 * len(examples))
        count = int(np.clip(affordable, LEAST_PROJECTIONS, MOST_PROJECTIONS))
        return cls(unfitted.tokens, (rng.normal(size=(sample.shape[1], count)) / (distance or 1)).astype(np.float32))

    def views(self, sets: Sets, examples: np.ndarray) -> list[np.ndarray]:
        found = pool(sets, examples, lambda rows: self.vectors(sets, rows) @ self.directions, self.directions.shape[1])
        return [np.hstack([found.low, found.high])]

    def cost(self, reals: int) -> float:
        return self.directions.size


@dataclass(frozen=True)
class MeanEmbedding(Projections):
    """A bag's kernel mean embedding (Gärtner et al. 2002), by random Fourier features (Rahimi and Recht 2007).

    The product of two bags' rows is the mean similarity of their elements, so it sees the whole distribution of a bag.
    There is a view for each width of the kernel between elements.
    """

    def views(self, sets: Sets, examples: np.ndarray) -> list[np.ndarray]:
        frequencies = np.sqrt(2 * np.array(EMBEDDING_WIDTHS, np.float32))[:, None]
        shape = (len(frequencies), 2, self.directions.shape[1])

        def waves(rows: np.ndarray) -> np.ndarray:
            angles = (self.vectors(sets, rows) @ self.directions)[:, None] * frequencies
            values = np.empty((len(rows), *shape), np.float32)
            np.cos(angles, out=values[:, :, 0])
            np.sin(angles, out=values[:, :, 1])
            return values.reshape(len(rows), -1)

        views = np.hsplit(mean_over_bags(sets, examples, waves, int(np.prod(shape))), len(frequencies))
        return [view / np.linalg.norm(view, axis=1, keepdims=True).clip(min=1e-12) for view in views]

    def cost(self, reals: int) -> float:
        return self.directions.size + 2 * len(EMBEDDING_WIDTHS) * self.directions.shape[1]
