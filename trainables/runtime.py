"""Setting up a process that does nothing but train. `python -m trainables.runtime` compiles the kernels ahead."""

import ctypes
import platform
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from trainables.data import Sets
from trainables.kernels.cells import CELLS
from trainables.learners.network.direct import Direct
from trainables.learners.network.input_dropout import InputDropout
from trainables.learners.network.optimizers import Adam
from trainables.learners.network.permutation import Sampler
from trainables.models import Shape
from trainables.models.hats import HATS
from trainables.models.layers import AttentionPool, Recurrent
from trainables.models.mi_cnn import MICNN

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def configure_process() -> None:
    """Use one thread, avoid slow subnormal arithmetic, and keep freed memory, which each step would fault in again."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_MMAP_MAX, 0)


def load_kernels() -> None:
    """Compile every kernel that is not in the cache."""
    from trainables.kernels import fused

    one = np.arange(2)
    sets = Sets(np.zeros((1, 0), np.int64), np.zeros((1, 1), np.float32), one, one[:1], one)
    batch = Sampler(sets, None, torch.device("cpu")).draw(torch.zeros(3, 1, dtype=torch.int64))
    x, members = batch.reals.requires_grad_(), batch.members
    results = [Recurrent(1, 1, bidirectional=False, last=False, cell=cell)(x, members) for cell in CELLS]
    results += [AttentionPool(1)(x, members), fused.statistics(x, members), fused.tuple_means(x, members, 1)]
    torch.cat(results, 1).sum().backward()
    fused.order_within(x, members)
    InputDropout(0.5, 1, x.device).take(torch.from_numpy(one), x.detach(), torch.zeros(2, dtype=torch.int64))
    for network in (HATS, MICNN):
        model = network(Shape((2,), 1, 1, 1, 1, 1, 1), 1)
        optimizer = Adam(list(model.parameters()), 0)
        with_token = replace(batch, tokens=torch.zeros(1, 1, dtype=torch.int64))
        Direct(model, optimizer.weights, optimizer.gradient).add_gradient(with_token, torch.linalg.vector_norm)


if __name__ == "__main__":
    load_kernels()
