"""The layers in plain torch: the oracle for the kernels, and the path on a GPU where there is no kernel."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trainables.batch import Coded, Segments, dense
from trainables.kernels import tuples

MOST_STEPS = 2**16 - 1  # cuDNN refuses a longer sequence.


def recur(cell: str, directions: Sequence[nn.Module], x: Tensor | Coded, segments: Segments, last: bool) -> Tensor:
    """Run a module along each group, and a second one, if given, against it.

    Returns each row's states side by side or, if `last`, each group's final states (zeros for an empty group).
    """
    x, along = dense(x), _recur_uniform if segments.uniform else _recur_ragged
    return torch.cat([along(module, x, segments, reverse == 1, last) for reverse, module in enumerate(directions)], 1)


def _states(module: nn.Module, x: Tensor) -> Tensor:
    """Run a module along [groups, steps, width]. Torch's own layers take a long sequence in pieces."""
    if not isinstance(module, nn.RNNBase) or x.shape[1] <= MOST_STEPS:
        return module(x)[0]
    pieces, state = [], None
    for piece in x.split(MOST_STEPS, 1):
        states, state = module(piece, state)
        pieces.append(states)
    return torch.cat(pieces, 1)


def _recur_uniform(module: nn.Module, x: Tensor, segments: Segments, reverse: bool, last: bool) -> Tensor:
    states = _states(module, segments.blocks(x).flip(1) if reverse else segments.blocks(x))
    if last:
        return states[:, -1]
    return (states.flip(1) if reverse else states).flatten(0, 1)


def _recur_ragged(module: nn.Module, x: Tensor, segments: Segments, reverse: bool, last: bool) -> Tensor:
    """Padding is read from a spare row and written to one. It comes after a group's rows, so it cannot reach them."""
    spare, count = len(x), len(segments) if last else len(x)
    x, places, results = torch.cat([x, x.new_zeros(1, x.shape[1])]), [], []
    for groups, steps in segments.of_like_size(spare):
        starts, sizes = segments.offsets[groups, None], segments.sizes[groups, None]
        time = torch.arange(steps, device=x.device)
        rows = torch.where(time < sizes, starts + (sizes - 1 - time if reverse else time), spare)
        results.append(_states(module, x.index_select(0, rows.flatten()).unflatten(0, rows.shape)).flatten(0, 1))
        places.append((torch.where(time + 1 == sizes, groups[:, None], count) if last else rows).flatten())
    states = torch.cat(results)
    return states.new_zeros(count + 1, states.shape[1]).index_copy(0, torch.cat(places), states)[:-1]


def attention_scores(x: Tensor, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    return torch.tanh(nn.functional.linear(x, weight, bias)) @ context


def attend(x: Tensor, segments: Segments, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    """Pool each group's rows by the softmax of tanh(weight x + bias) . context."""
    return segments.softmax_sum(x, attention_scores(x, weight, bias, context))


def statistics(x: Tensor | Coded, segments: Segments) -> Tensor:
    """[groups, 4 * width]: the sums, the sums of squared deviations from the mean, the maxima and the minima.

    All are zero for an empty group.
    """
    x = dense(x)
    total, ids = segments.sum(x), segments.ids(len(x))[:, None].expand_as(x)
    deviations = x - segments.spread(total / segments.sizes.clamp(min=1)[:, None], len(x))
    # Starting from NaN: torch would share an extreme's gradient with a starting value that equals it.
    blank, empty = x.new_full((len(segments) + 1, x.shape[1]), torch.nan), segments.sizes[:, None] == 0
    extremes = (blank.scatter_reduce(0, ids, x, way, include_self=False)[:-1] for way in ("amax", "amin"))
    return torch.cat([total, segments.sum(deviations.square()), *(e.masked_fill(empty, 0) for e in extremes)], 1)


def order_within(x: Tensor, segments: Segments) -> Tensor:
    """For each column, the row numbers that sort each group by it."""
    order = x.argsort(dim=0, stable=True)
    return order.gather(0, segments.ids(len(x))[order].argsort(dim=0, stable=True))


def tuple_means(x: Tensor, segments: Segments, arity: int) -> Tensor:
    """The mean of relu(x[i, 0] + x[j, 1] + ...) over a group's tuples (i, j, ...); x is [rows, arity * width]."""
    rows, parts = len(x), x.chunk(arity, 1)
    first, size = (segments.spread(values, rows)[:, None] for values in (segments.offsets[:-1], segments.sizes))
    count = tuples.shifts(size, arity).clamp(max=tuples.MOST_SHIFTS)
    shift = torch.arange(min(tuples.shifts(segments.longest, arity), tuples.MOST_SHIFTS), device=x.device)
    place, total = torch.arange(rows, device=x.device)[:, None] - first, parts[0][:, None]
    for i, offset in enumerate(tuples.offsets_of_shift(shift, (size - 1).clamp(min=1))[: arity - 1], 1):
        total = total + parts[i][first + (place + offset) % size.clamp(min=1)] * (size > i)[..., None]
    return segments.sum((total.relu() * (shift < count)[..., None]).sum(1) / (count * size).clamp(min=1))
