"""Batches in fresh random order at both levels, with k-ary truncation (HATS, Algorithm 1).

An order is a pure function of two keys per example: one orders its member sets, the other their elements. So
an example's order does not depend on its batch-mates or on the device, and one level can vary alone.
"""

import copy
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from trainables.batch import Batch, Deferred, Segments
from trainables.data import Sets
from trainables.kernels import shuffle
from trainables.kernels.keys import KEYS
from trainables.kernels.plain import order_within
from trainables.learners.network.transfer import to_device

Result = TypeVar("Result")
RESIDENT_SHARE = 0.2  # Data stays on a GPU if it takes at most this share of the free memory, and is streamed if not.
MOST_STORED_VALUES = 2**24  # Features that stay on disk are read about this many at a time.


def fresh_keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return [2, *shape]: keys for the order of member sets, and of elements."""
    return rng.integers(KEYS, size=(2, *shape))


def take_rows(values: Tensor, rows: Tensor | None) -> Tensor:
    """Streamed values come without `rows`, since the host has taken them already."""
    return values if rows is None else values.index_select(0, rows)


class Sampler:
    """Draws batches from a task's sets. The host chooses the rows, and the device gathers them.

    A batch has exactly its rows. If `static`, slack fills its rows and its member sets up to a power of two. So
    batches come in few shapes, each of which a CUDA graph can hold, and none is twice its size.
    """

    def __init__(self, sets: Sets, truncate_k: int | None, device: torch.device, static: bool = False) -> None:
        self.sets, self.device, self.static = sets, device, static
        self._truncate_k = sets.kept(truncate_k)
        self._is_stored = not isinstance(sets.reals, np.ndarray)
        self._resident = [] if self._is_stored else _resident([sets.tokens, sets.reals], device)
        self._structure = [_writable(array) for array in (sets.member_offsets, sets.members, sets.example_offsets)]
        self._moves = np.zeros(max(sets.max_size, sets.max_members), np.int64)
        # This counts elements, and shrinks when the device runs out of memory.
        self._largest_part = MOST_STORED_VALUES // sets.reals.shape[1] if self._is_stored else 2**62
        self._keep(self._truncate_k)

    def for_training(self, train_k: int | None) -> "Sampler":
        """Return a sampler over the same arrays that draws at most train_k of the elements that truncation leaves."""
        sampler = copy.copy(self)
        sampler._keep(min(train_k or self.k, self.k))
        return sampler

    def _keep(self, k: int) -> None:
        sets, self.k = self.sets, k
        self._elements = 1 + sets.elements(k)
        self._most_elements = int(self._elements.max(initial=0))
        # On the CPU the kernels need no padding anyway, and other sums would change the recorded numbers.
        self._uniform_examples = (self.static or self.device.type != "cpu") and bool(
            sets.counts.min() == sets.max_members > 0
        )
        self._uniform_members = self._uniform_examples and bool(sets.sizes.min() >= k > 0)

    def draw(self, requests: Tensor) -> Batch:
        """`requests` is [3, batch] int64, on the host: the example, then its two keys."""
        return self.gather(to_device(self.choose(requests), self.device))

    def defer(self, requests: Tensor) -> Batch:
        """As `draw`, but if the batch holds a very large stored bag, its reals are read only as they are needed."""
        if not self._is_stored or self._elements[requests[0].numpy()].sum() <= 2 * self._largest_part:
            return self.draw(requests)
        (*structure, rows), sets = self._rows(requests), self.sets
        batch = self.gather(to_device([*structure, sets.tokens[rows], sets.reals[rows[:0]]], self.device))
        shape = (len(rows), sets.reals.shape[1])
        reals: Any = Deferred(shape, lambda part: torch.from_numpy(sets.reals[rows[part]]).to(self.device))
        return replace(batch, reals=reals)

    def choose(self, requests: Tensor) -> list[np.ndarray]:
        """Return all that `gather` needs of the host. If the data is streamed, that includes the rows' values."""
        *structure, rows = self._rows(requests)
        return [*structure, *([rows] if self._resident else [self.sets.tokens[rows], self.sets.reals[rows]])]

    def _rows(self, requests: Tensor) -> list[np.ndarray]:
        sets = self.sets
        rows, members, examples = shuffle.draw(requests.contiguous().numpy(), *self._structure, self._moves, self.k)
        if self.static and not self._uniform_examples:
            members = _filled(members, 1 + _power_of_two(len(members) - 1), members[-1])
        totals = self._totals(rows, members) if self.k < self._truncate_k else members[:0]
        if sets.rows is not None:
            rows = sets.rows[rows]
        if sets.ordered:
            segments = Segments(torch.from_numpy(members), self.k)
            rows = rows[order_within(torch.from_numpy(sets.reals[rows, :1]), segments)[:, 0].numpy()]
        if self.static and not self._uniform_members and len(sets.reals):
            rows = _filled(rows, _power_of_two(len(rows)), 0)
        return [members, examples, totals, rows]

    def gather(self, chosen: Sequence[Tensor], take_reals: Callable[..., Tensor] = take_rows) -> Batch:
        """Make the batch from what `choose` gave, once that is on the device."""
        members, examples, totals, *values = chosen
        (tokens, reals), rows = (self._resident, values[0]) if self._resident else (values, None)
        return Batch(
            take_rows(tokens, rows),
            take_reals(reals, rows),
            Segments(members, self.k, totals if len(totals) else None, self._uniform_members),
            Segments(examples, self.sets.max_members, None, self._uniform_examples),
        )

    def in_parts(self, requests: Tensor, elements: int, work: Callable[[Sequence[Tensor]], Result]) -> Result:
        """Do `work` on the requests, in parts of about that many elements.

        If the device runs out of memory, the work starts again in smaller parts, and so does all later work.
        """
        examples = requests[0].numpy()
        while True:
            cuts = self.cuts(examples, elements)
            try:
                return work(requests.tensor_split(cuts, dim=1) if cuts else [requests])
            except torch.OutOfMemoryError:
                if len(cuts) + 1 == len(examples):
                    raise
            largest = np.add.reduceat(self._elements[examples], [0, *cuts]).max()
            self._largest_part = max(min(self._largest_part, int(largest)) // 2, 1)

    def cuts(self, examples: np.ndarray, elements: int) -> list[int]:
        """Parts of long sets are larger, or they would have too few sequences to fill a matrix product."""
        if len(examples) * self._most_elements < min(elements, self._largest_part):
            return []
        rows = self._elements[examples]
        part = np.cumsum(rows) // min(max(elements, min(32 * int(rows.mean()), 2**17)), self._largest_part)
        return (np.flatnonzero(np.diff(part)) + 1).tolist()

    def _totals(self, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Return the size that each drawn member set has in prediction. Its first row tells which set it is."""
        offsets, totals, filled = self.sets.member_offsets, np.zeros(len(members) - 1, np.int64), np.diff(members) > 0
        owners = offsets.searchsorted(rows[members[:-1][filled]], side="right")
        totals[filled] = (offsets[owners] - offsets[owners - 1]).clip(max=self._truncate_k)
        return totals


def _resident(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """Return the arrays on the device, or none if they do not fit there."""
    with warnings.catch_warnings(), suppress(torch.OutOfMemoryError):
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # They stay unwritten.
        if sum(array.nbytes for array in arrays) <= RESIDENT_SHARE * _free_bytes(device):
            return [torch.from_numpy(array).to(device) for array in arrays]
    return []


def _free_bytes(device: torch.device) -> float:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else np.inf


def _writable(array: np.ndarray) -> np.ndarray:
    """Arrays from an object store are read-only, and Numba would compile a second kernel for them."""
    return np.require(array, requirements="W")


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _filled(values: np.ndarray, length: int, filler: int) -> np.ndarray:
    return np.concatenate([values, np.full(length - len(values), filler)])
