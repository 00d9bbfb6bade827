"""Epochs of training (HATS, Algorithm 1): each network's examples in fresh order, and the learning rates."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from trainables.data.preprocessing import Prepared
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.learners.network.step import Step
from trainables.learners.training import Recipe

WARM_UP = 0.05  # The learning rate rises during this share of all steps, and then falls to zero along a cosine.


class Trainer:
    def __init__(
        self,
        models: Sequence[nn.Module],
        sampler: Sampler,
        task: Prepared,
        examples: Sequence[np.ndarray],
        recipe: Recipe,
    ) -> None:
        """Each of the networks has examples of its own. All take as many steps as the one with the most needs."""
        self.models, self.examples, self.recipe, self.device = models, examples, recipe, sampler.device
        self.batch_size = min(recipe.params["batch_size"], max(map(len, examples)))
        self.steps = math.ceil(max(map(len, examples)) / self.batch_size)
        graphs = recipe.cuda_graph and self.device.type == "cuda"
        self.step = Step(models, sampler, task, recipe.params, graphs)
        self.warm_up = min(WARM_UP, self.step.optimizer.most_warm_up_steps / (recipe.epochs * self.steps))

    def train_epoch(self, epoch: int, rng: np.random.Generator) -> Tensor:
        """Return the mean loss. The last batch is filled up with the first examples, so that all have one shape."""
        shape = (self.steps, self.batch_size)
        of_each = [[np.resize(rng.permutation(own), shape), *fresh_keys(rng, *shape)] for own in self.examples]
        requests = np.array(of_each).transpose(2, 0, 1, 3).copy()  # [steps, networks, 3, batch]
        done = (epoch * self.steps + np.arange(self.steps) + 0.5) / (self.recipe.epochs * self.steps)
        rates = self.recipe.params["learning_rate"] * np.minimum(done / self.warm_up, (1 + np.cos(np.pi * done)) / 2)
        total = torch.zeros((), device=self.device)
        for model in self.models:
            model.train()
        for batch, rate in zip(torch.from_numpy(requests), torch.from_numpy(rates.astype(np.float32)), strict=True):
            total += self.step(batch, rate)
        return total / (self.steps * len(self.models))
