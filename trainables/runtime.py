"""Setting up a process that does nothing but train. `python -m trainables.runtime` compiles the kernels ahead."""

import ctypes
import platform

import numpy as np
import torch

from trainables.data import Sets
from trainables.kernels.cells import CELLS
from trainables.learners.network.permutation import Sampler
from trainables.models.layers import AttentionPool, Recurrent

MOST_GPU_ROWS = 2**22  # of a padded batch
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def tune_process() -> None:
    """One thread, no slow subnormal arithmetic, and freed memory kept, since each step would fault it in again."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_MMAP_MAX, 0)


def load_kernels() -> None:
    """Compile every kernel that is not in the cache."""
    from trainables.kernels import fused  # a GPU needs no Numba

    one = np.arange(2)
    sets = Sets(np.zeros((1, 0), np.int64), np.zeros((1, 1), np.float32), one, one[:1], one)
    batch = Sampler(sets, None, torch.device("cpu")).draw(torch.zeros(3, 1, dtype=torch.int64))
    x, members = batch.reals.requires_grad_(), batch.members
    results = [Recurrent(1, 1, bidirectional=False, last=False, cell=cell)(x, members) for cell in CELLS]
    results += [AttentionPool(1)(x, members), fused.statistics(x, members), fused.tuple_means(x, members, 1)]
    torch.cat(results, 1).sum().backward()
    fused.order_within(x, members)


def choose_device(sets: Sets, batch_size: int, truncate_k: int | None) -> torch.device:
    """The GPU if this process has one, unless padding every set to the largest would make a batch too big."""
    rows = batch_size * sets.max_members * sets.kept(truncate_k)
    return torch.device("cuda" if rows <= MOST_GPU_ROWS and torch.cuda.is_available() else "cpu")


if __name__ == "__main__":
    load_kernels()
