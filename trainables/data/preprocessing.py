"""Vocabularies and scaling, fitted on the training examples and applied to all."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from trainables.data import Dataset, Sets
from trainables.data.schema import Schema
from trainables.data.stored import ScaledReals
from trainables.targets.base import Scale

UNSEEN = 0  # the code of a token that is too rare among the training examples to learn
MOST_TOKENS = 10_000  # of a column; the commonest are kept
HEAVY_TAIL = 10  # standard deviations; a column that reaches so far is also given on a logarithmic scale
# A date is a placeholder, such as 9999-12-31, if it lies this many days and typical distances from the median date.
PLACEHOLDER_DAYS, PLACEHOLDER_DISTANCES = 50 * 365, 20
SAMPLED_ROWS = 100_000  # The median of a heavy-tailed column is taken from about this many rows.


@dataclass(frozen=True)
class Preprocessing:
    """Reals are standardised. A missing one becomes the mean, and a further column marks it."""

    vocabularies: tuple[np.ndarray, ...]  # per token column, its sorted training values
    gaps: np.ndarray  # the real columns that have missing values
    tails: np.ndarray  # the real columns that are heavy-tailed
    tail_scaling: np.ndarray  # [2, tails]: their medians, and typical distances from those
    scaling: np.ndarray  # [2, reals + tails + gaps]: means, and one over the spread, or zero if there is none
    target_mean: float
    target_scale: float
    limits: np.ndarray | None = None  # [2, reals]: the least and greatest values, if a date column has placeholders
    stored_scaling: np.ndarray | None = None  # as `scaling`, for the columns that stay on disk

    @property
    def scale(self) -> Scale:
        return Scale(self.target_mean, self.target_scale)

    @classmethod
    def fit(cls, data: Dataset) -> "Preprocessing":
        reals, targets, uses = data.sets.reals, data.targets[data.train], _uses(data.sets, data.train)
        rows = np.flatnonzero(uses)
        limits = _limits(data, rows)
        reals = reals if limits is None else reals.clip(*limits)
        scaling, reach, counts = _moments(reals, rows)
        tails = np.flatnonzero(reach > HEAVY_TAIL)
        sample = rows[:: len(rows) // SAMPLED_ROWS + 1]
        scale, stored = data.target.scale(targets), data.sets.stored
        fitted = cls(
            vocabularies=tuple(_vocabulary(column[rows], uses[rows]) for column in data.sets.tokens.T),
            gaps=np.flatnonzero(counts < len(rows)),
            tails=tails,
            tail_scaling=np.array([_centre_and_width(reals[sample, column]) for column in tails]).reshape(-1, 2).T,
            scaling=scaling,
            target_mean=scale.mean,
            target_scale=scale.spread,
            limits=limits,
            stored_scaling=stored.scaling(uses > 0) if stored else None,
        )
        added = _moments(fitted._added(reals, rows), np.arange(len(rows)))[0]
        added[:, len(tails) :] = [[0], [1]]
        return replace(fitted, scaling=np.hstack([scaling, added]))

    def apply(self, sets: Sets) -> Sets:
        tokens = np.full(sets.tokens.shape, UNSEEN, np.int64)
        for column, vocabulary in enumerate(self.vocabularies):
            known = np.isin(sets.tokens[:, column], vocabulary)
            tokens[known, column] = 1 + np.searchsorted(vocabulary, sets.tokens[known, column])
        given = sets.reals if self.limits is None else sets.reals.clip(*self.limits)
        reals: Any = np.empty((len(sets.reals), self.scaling.shape[1]), np.float32)
        for block in _blocks(np.arange(len(reals)), reals.shape[1]):
            mean, gain = self.scaling
            scaled = (np.hstack([given[block], self._added(given, block)]) - mean) * gain
            reals[block] = np.where(np.isnan(scaled), 0, scaled)
        if sets.stored and self.stored_scaling is not None:
            reals = ScaledReals.of(reals, sets.stored, self.stored_scaling)
        return replace(sets, tokens=tokens, reals=reals, stored=None)

    def columns_of_examples(self, schema: Schema | None) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the tokens and of the scaled reals that describe a whole example, and not its elements."""
        stored = 0 if self.stored_scaling is None else self.stored_scaling.shape[1]
        if schema is None:
            return np.zeros(len(self.vocabularies), bool), np.zeros(self.scaling.shape[1] + stored, bool)
        tokens = np.array([field.of_example for field in schema.fields if field.is_token], bool)
        given = self.scaling.shape[1] - len(self.tails) - len(self.gaps)
        widths = np.diff([*schema.real_columns().values(), given]).astype(int)
        reals = np.array([field.of_example for field in schema.fields if not field.is_token], bool).repeat(widths)
        return tokens, np.concatenate([reals, reals[self.tails], reals[self.gaps], np.zeros(stored, bool)])

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        plain = {name: np.asarray(value) for name, value in values.items() if value is not None}
        return plain | {f"vocabulary{i}": vocabulary for i, vocabulary in enumerate(self.vocabularies)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Preprocessing":
        plain: dict[str, Any] = {field.name: arrays[field.name][()] for field in fields(cls) if field.name in arrays}
        return cls(tuple(arrays[f"vocabulary{i}"] for i in range(len(arrays) - len(plain))), **plain)

    def _added(self, reals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the further columns of these rows: heavy tails on a logarithmic scale, and marks of missing values."""
        centre, width = self.tail_scaling
        compressed = np.arcsinh((reals[np.ix_(rows, self.tails)] - centre) / width)
        return np.hstack([compressed, np.isnan(reals[np.ix_(rows, self.gaps)])])


@dataclass(frozen=True)
class Prepared:
    """A task as trials get it. Its inputs are coded and scaled, and its targets are in their own units."""

    data: Dataset
    preprocessing: Preprocessing


def prepare(data: Dataset) -> Prepared:
    preprocessing = Preprocessing.fit(data)
    groups = None if data.groups is None else data.units  # Numbers travel better than names.
    origins = data.origins and replace(data.origins, coordinates=None, table_row=None)
    sets = preprocessing.apply(data.sets)
    return Prepared(replace(data, sets=sets, groups=groups, names=None, origins=origins), preprocessing)


def _uses(sets: Sets, examples: np.ndarray) -> np.ndarray:
    """Count how often each row of tokens and reals occurs in `examples`."""
    members = np.bincount(sets.members[sets.entries_of(examples)], minlength=len(sets.member_offsets) - 1)
    elements = members.repeat(np.diff(sets.member_offsets))
    return elements if sets.rows is None else np.bincount(sets.rows, elements, len(sets.reals))


def _limits(data: Dataset, rows: np.ndarray) -> np.ndarray | None:
    """Return limits that move a placeholder date to just beyond the real dates, or None if there is no placeholder.

    Without them, scaling would flatten the real dates. Each distinct date counts once here, so it does not matter how
    many rows hold the placeholder.
    """
    if data.schema is None or data.format1:
        return None
    limits, columns = np.full((2, data.sets.reals.shape[1]), [[-np.inf], [np.inf]]), data.schema.real_columns()
    for column in (columns[field.name] for field in data.schema.fields if field.type == "date"):
        days = np.unique(data.sets.reals[rows, column])
        days = days[~np.isnan(days)]
        if len(days) < 3:
            continue
        distances = np.abs(days - np.median(days))
        real = days[distances <= max(PLACEHOLDER_DAYS, PLACEHOLDER_DISTANCES * np.median(distances))]
        beyond = real[[0, -1]] + np.array([-1, 1]) * max(np.ptp(real) / 4, 1)
        limits[:, column] = np.where(real[[0, -1]] != days[[0, -1]], beyond, limits[:, column])
    return limits if np.isfinite(limits).any() else None


def _vocabulary(tokens: np.ndarray, uses: np.ndarray) -> np.ndarray:
    """Return the commonest tokens that occur at least twice.

    A token that occurs once would only be memorised. As an unseen token, it teaches the model what to make of those.
    """
    distinct, codes = np.unique(tokens, return_inverse=True)
    counts = np.bincount(codes, uses)
    commonest = (-counts).argsort(kind="stable")[:MOST_TOKENS]
    return distinct[np.sort(commonest[counts[commonest] > 1])]


def _centre_and_width(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    centre = float(np.median(values)) if len(values) else 0.0
    distances = np.abs(values[values != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else 1.0


def _blocks(rows: np.ndarray, width: int) -> list[np.ndarray]:
    """Split the rows into blocks, so that their float64 copies stay small."""
    return np.array_split(rows, len(rows) * width // 2**18 + 1)


def _moments(reals: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each column its scaling, its farthest value in standard deviations, and its number of values."""
    blocks = _blocks(rows, reals.shape[1])
    count, total, squares = np.zeros((3, reals.shape[1]))
    low, high = np.full((2, reals.shape[1]), [[np.inf], [-np.inf]])
    for values in (reals[block] for block in blocks if len(block)):
        count, total = count + (~np.isnan(values)).sum(0), total + np.nansum(values, 0, np.float64)
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
    mean, varies = total / count.clip(min=1), high > low
    for block in blocks:
        squares = squares + np.nansum(np.square(reals[block] - mean), 0)
    gain = varies / np.sqrt(np.where(varies, squares / count.clip(min=1), 1))
    return np.stack([mean, gain]), np.where(varies, np.fmax(high - mean, mean - low), 0) * gain, count
