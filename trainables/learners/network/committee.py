"""Several networks as one, whose output is the mean of theirs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trainables.batch import Batch


class Committee(nn.Module):
    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.reads_in_parts = getattr(networks[0], "reads_in_parts", False)

    def forward(self, batch: Batch) -> Tensor:
        return torch.stack([network(batch) for network in self.networks]).mean(0)


def as_one(networks: Sequence[nn.Module]) -> nn.Module:
    """A single network stays as it is, so that its weights keep their names."""
    return networks[0] if len(networks) == 1 else Committee(networks)
