"""Two models and a task of one's own, for own_code.yaml."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from trainables.batch import dense
from trainables.data import Dataset, Sets
from trainables.models.layers import Elements, perceptron


class SoftMaximum(nn.Module):
    """Pools an example's elements by a softmax of their features' mean, which `sharpness` takes towards a maximum."""

    def __init__(self, shape, hidden_size, sharpness):
        super().__init__()
        self.elements, self.sharpness = Elements(shape, hidden_size), sharpness
        self.features = perceptron(self.elements.width, hidden_size, hidden_size)
        self.head = perceptron(hidden_size, hidden_size, shape.outputs)

    def forward(self, batch):
        h = self.features(dense(self.elements(batch)))
        return self.head(batch.flat.softmax_sum(h, self.sharpness * h.mean(1)))

    @staticmethod
    def refuses(sets):
        return "it cannot tell member sets apart" if sets.max_members > 1 else None


class PaddedAttention(nn.Module):
    """Attention pooling as it is usually published: on padded bags, and with no import from this package."""

    def __init__(self, features, outputs, hidden_size=32):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, hidden_size), nn.ReLU())
        self.score = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.Tanh(), nn.Linear(hidden_size, 1))
        self.head = nn.Linear(hidden_size, outputs)

    def forward(self, x, mask):
        h = self.embed(x)  # [bags, elements, hidden]
        weights = self.score(h).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return self.head((weights * h).sum(1))


@dataclass(frozen=True)
class Median:
    """The median of up to `size` normal numbers."""

    size: int = 9
    examples: int = 3000

    def load(self, rng):
        sizes = rng.integers(1, self.size + 1, self.examples)
        values = rng.normal(size=sizes.sum())
        targets = np.array([np.median(part) for part in np.split(values, sizes.cumsum()[:-1])])
        sets = Sets.of(sizes, counts=np.ones(self.examples, int), reals=values[:, None])
        train, validation, test = np.array_split(np.arange(self.examples), 3)
        return Dataset(sets, targets, "real", "mae", train, validation, test)
