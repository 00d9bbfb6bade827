"""Replaying a training step as a CUDA graph, which saves launching its kernels one by one from Python."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from trainables.learners.network import transfer

Work = Callable[[list[Tensor]], Tensor]
Key = tuple[int, transfer.Layout]


@dataclass(frozen=True)
class _Captured:
    graph: torch.cuda.CUDAGraph
    inputs: Tensor
    result: Tensor


class Graphs:
    """Holds a graph for each kind of work and layout of its inputs. They all share their memory.

    A layout's first call runs as usual, because libraries set themselves up in it. It also shows whether the work
    reads values back from the device. A graph cannot hold such work, so that layout is then never captured.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self._pool = device, torch.cuda.graph_pool_handle()
        self._reads_back: dict[Key, bool] = {}
        self.captured: dict[Key, _Captured] = {}

    def run(self, kind: int, work: Work, arrays: Sequence[np.ndarray]) -> Tensor:
        key = kind, (layout := transfer.layout_of(arrays))
        if key not in self._reads_back:
            return self._try_out(work, key, transfer.to_device(arrays, self.device))
        if self._reads_back[key]:
            return work(transfer.to_device(arrays, self.device))
        if key not in self.captured:
            self.captured[key] = self._capture(work, layout)
        captured = self.captured[key]
        transfer.send(arrays, captured.inputs)
        captured.graph.replay()
        return captured.result.clone()  # The next replay may write over it.

    def _try_out(self, work: Work, key: Key, inputs: list[Tensor]) -> Tensor:
        with warnings.catch_warnings(record=True, action="always") as caught, ExitStack() as stack:
            stack.enter_context(_on_side_stream())
            stack.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
            torch.cuda.set_sync_debug_mode("warn")
            result = work(inputs)
        self._reads_back[key] = any("called a synchronizing" in str(warning.message) for warning in caught)
        return result

    def _capture(self, work: Work, layout: transfer.Layout) -> _Captured:
        """This records the work without running it. torch.cuda.graph would also empty the cache, which is slow."""
        graph, inputs = torch.cuda.CUDAGraph(), transfer.room_for(layout, self.device)
        with _on_side_stream(), ExitStack() as stack:
            if gc.isenabled():  # Freeing an earlier training's graph would spoil the capture.
                gc.disable()
                stack.callback(gc.enable)
            graph.capture_begin(self._pool)
            stack.callback(graph.capture_end)
            return _Captured(graph, inputs, work(transfer.views(inputs, layout)))


@cache
def _side_stream() -> torch.cuda.Stream:
    """A graph cannot be captured on the default stream. One other serves all, since each has its own cuBLAS memory."""
    return torch.cuda.Stream()


@contextmanager
def _on_side_stream() -> Iterator[None]:
    usual, side = torch.cuda.current_stream(), _side_stream()
    side.wait_stream(usual)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        usual.wait_stream(side)
