"""The layers in plain torch, with static shapes: the oracle for the fused kernels, and the path on a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trainables.batch import Coded, Segments, dense


def recur(cell: str, directions: Sequence[nn.Module], x: Tensor | Coded, segments: Segments, last: bool) -> Tensor:
    """Run a module along each group, and a second one, if given, against it.

    Returns each row's states side by side or, if `last`, each group's final states (zeros for an empty group).
    """
    x, steps = dense(x), max(segments.longest, 1)
    starts, sizes = segments.offsets[:-1, None], segments.sizes[:, None]
    time = torch.arange(steps, device=x.device)
    group = segments.ids(len(x))
    inside = group < len(segments)
    group = group * inside
    position = torch.arange(len(x), device=x.device) - starts[group, 0]
    x = torch.cat([x, x.new_zeros(1, x.shape[1])])

    results = []
    for reverse, module in enumerate(directions):
        # Padding always comes after a group's rows, where it cannot reach their states.
        rows = torch.where(time < sizes, starts + (sizes - 1 - time if reverse else time), len(x) - 1)
        states = module(x.index_select(0, rows.flatten()).view(len(segments), steps, -1))[0].flatten(0, 1)
        if last:
            wanted, valid = torch.arange(len(segments), device=x.device) * steps + sizes[:, 0] - 1, sizes[:, 0] > 0
        else:
            wanted, valid = group * steps + (sizes[group, 0] - 1 - position if reverse else position), inside
        results.append(torch.where(valid[:, None], states.index_select(0, wanted * valid), 0))
    return torch.cat(results, 1)


def attend(x: Tensor, segments: Segments, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    """Pool each group's rows by the softmax of tanh(weight x + bias) . context."""
    return segments.softmax_sum(x, torch.tanh(nn.functional.linear(x, weight, bias)) @ context)
