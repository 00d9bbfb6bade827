"""Setting up a process that does nothing but train. `python -m trainables.runtime` compiles the kernels ahead."""

import ctypes
import platform

import numpy as np
import torch

from trainables.data import Sets
from trainables.models.layers import AttentionPool, Recurrent
from trainables.permutation import Sampler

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
    """Load the kernels from the cache, compiling them if they are not there."""
    one = np.arange(2)
    sets = Sets(np.zeros((1, 0), np.int64), np.zeros((1, 1), np.float32), one, one[:1], one)
    batch = Sampler(sets, None, torch.device("cpu")).draw(torch.zeros(3, 1, dtype=torch.int64))
    states = Recurrent(1, 1, bidirectional=False, last=False)(batch.reals, batch.members)
    AttentionPool(1)(states, batch.members).sum().backward()


def choose_device(sets: Sets, batch_size: int, truncate_k: int | None) -> torch.device:
    """The GPU if this process has one, unless padding every set to the largest would make a batch too big."""
    rows = batch_size * sets.max_members * min(sets.max_size, truncate_k or sets.max_size)
    return torch.device("cuda" if rows <= MOST_GPU_ROWS and torch.cuda.is_available() else "cpu")


if __name__ == "__main__":
    load_kernels()
