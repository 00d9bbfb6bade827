"""Sending a batch's arrays to a device in one copy."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

Layout = tuple[tuple[tuple[int, ...], np.dtype], ...]  # the shape and type of each array
ALIGNMENT = 16
# A copy of up to this many bytes does not wait for the device. Larger ones do, or a whole epoch of them could pile up.
MOST_UNAWAITED = 2**20


def layout_of(arrays: Sequence[np.ndarray]) -> Layout:
    return tuple((array.shape, array.dtype) for array in arrays)


@cache
def _spans(layout: Layout) -> list[slice]:
    spans, start = [], 0
    for shape, dtype in layout:
        spans.append(slice(start, start + math.prod(shape) * dtype.itemsize))
        start = ALIGNMENT * math.ceil(spans[-1].stop / ALIGNMENT)
    return spans


def room_for(layout: Layout, device: torch.device) -> Tensor:
    return torch.empty(_spans(layout)[-1].stop, dtype=torch.uint8, device=device)


def views(room: Tensor, layout: Layout) -> list[Tensor]:
    """Return the arrays that `room` holds."""
    spans = zip(_spans(layout), layout, strict=True)
    return [room[span].view(getattr(torch, dtype.name)).view(shape) for span, (shape, dtype) in spans]


def send(arrays: Sequence[np.ndarray], room: Tensor) -> None:
    unawaited = room.is_cuda and len(room) <= MOST_UNAWAITED
    packed = torch.empty(len(room), dtype=torch.uint8, pin_memory=unawaited)
    target = packed.numpy()
    for span, array in zip(_spans(layout_of(arrays)), arrays, strict=True):
        target[span] = array.ravel().view(np.uint8)
    room.copy_(packed, non_blocking=unawaited)


def to_device(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    if device.type == "cpu":
        return list(map(torch.from_numpy, arrays))
    layout = layout_of(arrays)
    room = room_for(layout, device)
    send(arrays, room)
    return views(room, layout)
