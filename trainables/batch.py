"""The one ragged batch type: flat values, offsets of member sets, offsets of examples."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

FREE_PADDING = 2**12  # rows, which cost a GPU less than a further launch
PART_VALUES = 2**22


@dataclass(frozen=True)
class Segments:
    """A division of rows into consecutive groups.

    Rows past the last offset are slack: they belong to no group and reach no output. Slack lets batches have
    the same shape, so that one CUDA graph can hold them all. Only `of_like_size` may read values on the host.
    """

    offsets: Tensor  # [groups + 1] int64
    longest: int  # no group has more rows
    totals: Tensor | None = None  # [groups]: where training draws a sample of each group, the size of the whole
    uniform: bool = False  # It is known that every group has `longest` rows, and that there is no slack.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Tensor:
        return self.offsets.diff()

    def ids(self, rows: int) -> Tensor:
        """The group of each of `rows` rows; len(self) for slack."""
        marks = self.offsets.new_zeros(rows + 1)
        return marks.index_add_(0, self.offsets[1:], torch.ones_like(self.offsets[1:])).cumsum(0)[:rows]

    def sum(self, x: Tensor) -> Tensor:
        """[rows, width] to [groups, width]."""
        if self.uniform:
            return self.blocks(x).sum(1)
        return x.new_zeros(len(self) + 1, x.shape[1]).index_add(0, self.ids(len(x)), x)[:-1]

    def for_whole(self, sums: Tensor) -> Tensor:
        """Sums [groups, width] over a sample of each group, scaled up to the whole group that prediction will see."""
        return sums if self.totals is None else sums * (self.totals / self.sizes.clamp(min=1))[:, None]

    def spread(self, values: Tensor, rows: int) -> Tensor:
        """[groups, ...] to [rows, ...]: each row gets its group's value, and slack zeros."""
        return torch.cat([values, values.new_zeros(1, *values.shape[1:])]).index_select(0, self.ids(rows))

    def softmax_sum(self, x: Tensor, scores: Tensor) -> Tensor:
        """Weight each group's rows by the softmax of their scores [rows]; an empty group gives zeros."""
        if self.uniform:
            return torch.bmm(self.blocks(scores).softmax(1)[:, None], self.blocks(x)).squeeze(1)
        ids = self.ids(len(x))
        top = scores.new_zeros(len(self) + 1).scatter_reduce(0, ids, scores.detach(), "amax", include_self=False)
        weights = (scores - top.index_select(0, ids)).exp()
        total = torch.zeros_like(top).index_add(0, ids, weights)
        return self.sum(x * (weights / total.index_select(0, ids))[:, None])

    def blocks(self, x: Tensor) -> Tensor:
        """[rows, ...] to [groups, longest, ...], if the groups are uniform."""
        return x.unflatten(0, (len(self), self.longest))

    def of_like_size(self, rows: int) -> Iterator[tuple[Tensor, int]]:
        """Yield the groups to pad together, and their length.

        Off the CPU, reading the sizes means waiting for the device. So all are padded together where that adds little.
        """
        adds_little = len(self) * self.longest <= max(rows, FREE_PADDING)
        if not len(self) or (adds_little and not self.offsets.is_cpu):
            yield torch.arange(len(self), device=self.offsets.device), max(self.longest, 1)
            return
        sizes = self.sizes.clamp(min=1)
        classes = sizes.clamp(min=8).log2().ceil()
        for size_class in classes.unique():
            groups = (classes == size_class).nonzero()[:, 0]
            yield groups, int(sizes[groups].max())


@dataclass(frozen=True)
class Coded:
    """Many rows with few distinct values, table[codes]. What depends on a row alone is computed once for each."""

    table: Tensor  # [distinct, width]
    codes: Tensor  # [rows] int64

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class Deferred:
    """Rows that are too many and too wide to hold at once. Only a network that sets `reads_in_parts` gets them."""

    shape: tuple[int, int]
    read: Callable[[slice], Tensor]

    def parts(self) -> Iterator[Tensor]:
        step = max(1, PART_VALUES // self.shape[1])
        return (self.read(slice(start, start + step)) for start in range(0, self.shape[0], step))


def dense(x: Tensor | Coded) -> Tensor:
    # index_select, because the backward pass of nn.Embedding is slow on the CPU
    return x.table.index_select(0, x.codes) if isinstance(x, Coded) else x


def rowwise(function: Callable[[Tensor], Tensor], x: Tensor | Coded | Deferred) -> Tensor | Coded:
    """Apply a function that treats each row by itself."""
    if isinstance(x, Deferred):
        return torch.cat([function(part) for part in x.parts()])
    return Coded(function(x.table), x.codes) if isinstance(x, Coded) else function(x)


@dataclass(frozen=True)
class Batch:
    """Sets of sets in one particular order. A plain set is an example with one member."""

    tokens: Tensor  # [elements, token columns] int64
    reals: Tensor  # [elements, real columns]
    members: Segments  # elements into member sets
    examples: Segments  # member sets into examples

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def flat(self) -> Segments:
        """Elements into examples, as if each example's member sets were joined."""
        members, examples = self.members, self.examples
        totals = None if members.totals is None else examples.sum(members.totals[:, None])[:, 0]
        longest, uniform = members.longest * examples.longest, members.uniform and examples.uniform
        return Segments(members.offsets[examples.offsets], longest, totals, uniform)

    @classmethod
    def of(cls, examples: Sequence[Sequence[Sequence[int]]], tokens: Tensor, reals: Tensor) -> "Batch":
        """Build a batch from nested lists of row numbers into `tokens` and `reals`."""
        members = [member for example in examples for member in example]
        rows = torch.tensor([row for member in members for row in member], dtype=torch.int64)

        def segments(groups: Sequence[Sequence[object]]) -> Segments:
            sizes = [0, *map(len, groups)]
            return Segments(torch.tensor(sizes, device=reals.device).cumsum(0), max(sizes))

        return cls(tokens[rows], reals[rows], segments(members), segments(examples))
