"""Batches in fresh random order at both levels, with k-ary truncation (HATS, Algorithm 1).

An order is a pure function of two keys per example: one orders its member sets, the other their elements. So
an example's order does not depend on its batch-mates or on the device, and one level can vary alone.
"""

import copy
import warnings

import numpy as np
import torch
from torch import Tensor

from trainables.batch import Batch, Segments
from trainables.data import Sets
from trainables.kernels.keys import KEYS, mix, partner
from trainables.kernels.plain import order_within


def fresh_keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return [2, *shape]: keys for the order of member sets, and of elements."""
    return rng.integers(KEYS, size=(2, *shape))


class Sampler:
    """Holds a task's sets on a device and draws batches from them.

    On the CPU a batch has exactly its rows. Elsewhere, or if `static`, its shape depends on its number of
    examples alone, and drawing it reads nothing back from the device.
    """

    def __init__(self, sets: Sets, truncate_k: int | None, device: torch.device, static: bool = False) -> None:
        self.sets, self.device, self.static = sets, device, static or device.type != "cpu"
        self._truncate_k = sets.kept(truncate_k)
        arrays = (sets.tokens, sets.reals, sets.member_offsets, sets.members, sets.example_offsets)
        with warnings.catch_warnings():  # arrays from an object store are read-only, and stay unwritten
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self.tokens, self.reals, *self.structure = (torch.from_numpy(array).to(device) for array in arrays)
            self.rows = None if sets.rows is None else torch.from_numpy(sets.rows).to(device)
        self._moves = np.zeros(max(sets.max_size, sets.max_members), np.int64)
        self._keep(self._truncate_k)

    def for_training(self, train_k: int | None) -> "Sampler":
        """Return a sampler over the same arrays that draws at most train_k of the elements that truncation leaves."""
        sampler = copy.copy(self)
        sampler._keep(min(train_k or self.k, self.k))
        return sampler

    def _keep(self, k: int) -> None:
        sets, self.k = self.sets, k
        self._elements = 1 + (np.full(len(sets.counts), sets.max_members * k) if self.static else sets.elements(k))
        self._most_elements = int(self._elements.max(initial=0))

    def draw(self, requests: Tensor) -> Batch:
        """`requests` is [3, batch] int64: the example, then its two keys."""
        if self.static:
            rows, members, examples = self._draw_static(requests)
        else:
            from trainables.kernels import shuffle  # a GPU needs no Numba

            arrays = (tensor.numpy() for tensor in (requests.contiguous(), *self.structure))
            rows, members, examples = map(torch.from_numpy, shuffle.draw(*arrays, self._moves, self.k))
        totals = self._totals(rows, members) if self.k < self._truncate_k and len(rows) else None
        if self.rows is not None:
            rows = self.rows.index_select(0, rows)
        if self.sets.ordered:
            rows = rows[order_within(self.reals[rows, :1], Segments(members, self.k))[:, 0]]
        return Batch(
            self.tokens.index_select(0, rows),
            self.reals.index_select(0, rows),
            Segments(members, self.k, totals),
            Segments(examples, self.sets.max_members),
        )

    def chunks(self, examples: np.ndarray, elements: int) -> list[int]:
        """Return where to cut `examples` into chunks of about that many elements.

        Chunks of long sets are larger, because they would otherwise have too few sequences to fill a matrix product.
        """
        if len(examples) * self._most_elements < elements:
            return []
        rows = self._elements[examples]
        chunk = np.cumsum(rows) // max(elements, min(32 * int(rows.mean()), 2**17))
        return (np.flatnonzero(np.diff(chunk)) + 1).tolist()

    def _totals(self, rows: Tensor, members: Tensor) -> Tensor:
        """Return the size that each drawn member set has in prediction. Its first row tells which set it is."""
        offsets = self.structure[0]
        owners = torch.searchsorted(offsets, rows[members[:-1].clamp(max=len(rows) - 1)], right=True)
        return (offsets[owners] - offsets[owners - 1]).clamp(max=self._truncate_k) * (members.diff() > 0)

    def _draw_static(self, requests: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        member_offsets, members, example_offsets = self.structure
        examples, member_keys, element_keys = requests
        first = example_offsets[examples]
        slots, owner, by_example = _take(example_offsets[examples + 1] - first, member_keys, self.sets.max_members)
        real = owner < len(examples)
        owner = owner.clamp(max=len(examples) - 1)
        chosen = members[(first[owner] + slots) * real]
        start = member_offsets[chosen]
        sizes = (member_offsets[chosen + 1] - start) * real
        places, owner, by_member = _take(sizes, mix(element_keys[owner], slots), self.k)
        rows = (start[owner.clamp(max=len(start) - 1)] + places) * (owner < len(start))
        return rows, by_member, by_example


def _take(sizes: Tensor, keys: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Take up to k shuffled places from each group, packed with the slack last: places, their groups, offsets."""
    offsets = torch.cat([sizes.new_zeros(1), sizes.clamp(max=k).cumsum(0)])
    total = len(sizes) * k
    owner = Segments(offsets, k).ids(total)
    step = torch.arange(total, device=sizes.device) - offsets[owner]
    return _shuffled(sizes, keys, k).flatten()[(owner * k + step).clamp(max=total - 1)], owner, offsets


def _shuffled(sizes: Tensor, keys: Tensor, k: int) -> Tensor:
    """[groups, k]: what k steps of a Fisher-Yates shuffle of range(size) give, all steps at once.

    Step t swaps places t and j[t] and keeps what was at j[t]. That is j[t] itself, unless an earlier step s
    also chose it: then it is what lay at place s before step s.
    """
    step = torch.arange(k, device=sizes.device).expand(len(sizes), k)
    j = partner(keys[:, None], step, torch.maximum(sizes[:, None], step + 1))

    # What lies at place s before step s came from the last earlier step that chose s, and so on backwards.
    moved = torch.where((j > step) & (j < k), j, k)
    source = step.new_full((len(sizes), k + 1), -1).scatter_reduce(1, moved, step, "amax")[:, :k]
    source = torch.where(source < 0, step, source)
    for _ in range(k.bit_length()):
        source = source.gather(1, source)

    chosen, order = j.sort(dim=1, stable=True)
    repeated = (chosen == chosen.roll(1, 1)) & (step > 0)
    kept = torch.where(repeated, source.gather(1, order.roll(1, 1)), chosen)
    return torch.empty_like(kept).scatter_(1, order, kept)
