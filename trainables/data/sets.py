"""The inputs of a task: ragged sets of sets, as NumPy arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from trainables.data.stored import StoredBags


def truncation(choice: float | str) -> int | None:
    """Return a value of truncate_k as a number, or None for "all"."""
    return None if choice == "all" else int(choice)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Turn [n] sizes into [n + 1] offsets."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return range(start, start + length) for each pair, one after another."""
    return np.arange(lengths.sum()) + (starts - offsets_of(lengths)[:-1]).repeat(lengths)


def sum_between(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of the integers values[offsets[i] : offsets[i + 1]] for each i."""
    return np.diff(offsets_of(values)[offsets])


@dataclass(frozen=True)
class Sets:
    """An example holds member sets, and a member set holds elements. A plain set is an example with one member set.

    An element has tokens, which are whole numbers that stand for categories, and reals. Examples refer to their member
    sets by number, so that several examples can share one.
    """

    tokens: np.ndarray  # [elements, token columns] int64
    reals: np.ndarray  # [elements, real columns]
    member_offsets: np.ndarray  # [member sets + 1] into the elements
    members: np.ndarray  # the member sets of example 0, then those of example 1, ...
    example_offsets: np.ndarray  # [examples + 1] into members
    rows: np.ndarray | None = None  # [elements] into tokens and reals, if elements share rows
    ordered: bool = False  # a member set's elements are always presented in ascending order of their first real
    # Further real columns, which stay on disk. Preprocessing joins them to `reals`, which can then only give rows.
    stored: StoredBags | None = None

    @property
    def width(self) -> int:
        """The number of real columns."""
        return self.reals.shape[1] + (self.stored.width if self.stored else 0)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The size of each entry of `members`."""
        return np.diff(self.member_offsets)[self.members]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of member sets of each example."""
        return np.diff(self.example_offsets)

    @cached_property
    def max_size(self) -> int:
        return int(self.sizes.max(initial=0))

    @cached_property
    def max_members(self) -> int:
        return int(self.counts.max(initial=0))

    @classmethod
    def of(
        cls,
        sizes: np.ndarray,
        counts: np.ndarray,
        tokens: np.ndarray | None = None,
        reals: np.ndarray | None = None,
        **options: Any,
    ) -> "Sets":
        """Build sets from the elements in order, each member set's size, and each example's number of member sets."""
        none = np.empty((len(reals if tokens is None else tokens), 0), np.int64)  # type: ignore[arg-type]
        tokens, reals = none if tokens is None else tokens, none if reals is None else reals
        return cls(tokens, reals, offsets_of(sizes), np.arange(len(sizes)), offsets_of(counts), **options)

    def entries_of(self, examples: np.ndarray) -> np.ndarray:
        """Return a mask of the entries of `members` that belong to `examples`."""
        chosen = np.zeros(len(self.counts), bool)
        chosen[examples] = True
        return chosen.repeat(self.counts)

    def kept(self, truncate_k: int | None) -> int:
        """Return the most elements that truncation leaves a member set."""
        return min(truncate_k or self.max_size, self.max_size)

    def elements(self, truncate_k: int | None = None) -> np.ndarray:
        """Return the number of elements of each example that a model sees."""
        return sum_between(self.sizes.clip(0, truncate_k), self.example_offsets)

    def of_examples(self, examples: np.ndarray) -> "Sets":
        """Return these examples alone. Their elements are not copied."""
        entries = ranges(self.example_offsets[examples], self.counts[examples])
        return replace(self, members=self.members[entries], example_offsets=offsets_of(self.counts[examples]))

    def sizes_only(self) -> "Sets":
        """Return the same sets without any column, so that only their sizes are left."""
        return replace(self, tokens=self.tokens[:, :0], reals=self.reals[:, :0], ordered=False, stored=None)
