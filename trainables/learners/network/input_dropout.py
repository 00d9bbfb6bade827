"""Hiding a share of the real inputs in training, without drawing a random number for each of them."""

import numpy as np
import torch
from torch import Tensor

from trainables.kernels.keys import mix
from trainables.kernels.rows import masked_rows
from trainables.learners.network.permutation import take_rows

MASKS = 2**15  # They take 128 kB, and so stay in the processor's cache.


class InputDropout:
    """A row's mask is a window into one fixed random sequence. Only the window's place is drawn, from a key."""

    def __init__(self, share: float, width: int, device: torch.device) -> None:
        kept = np.random.default_rng(0).permutation(MASKS) >= min(round(share * MASKS), MASKS - 1)
        self._sequence = np.resize(kept / kept.mean(), MASKS + width - 1).astype(np.float32)
        self._masks = torch.from_numpy(self._sequence).to(device).unfold(0, width, 1)

    @staticmethod
    def draw(key: int, rows: int) -> np.ndarray:
        """This runs on the host."""
        return mix(key, np.arange(rows)) % MASKS

    def take(self, places: Tensor, reals: Tensor, rows: Tensor | None) -> Tensor:
        """Return these rows of the reals, or all, with some values hidden. On the CPU that takes a single pass."""
        if rows is not None and reals.is_cpu:
            return torch.from_numpy(masked_rows(reals.numpy(), rows.numpy(), self._sequence, places.numpy()))
        return take_rows(reals, rows).mul_(self._masks.index_select(0, places))
