"""The epochs of one network (HATS, Algorithm 1): its examples in fresh order, and its schedule of learning rates."""

import math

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
        self, model: nn.Module, sampler: Sampler, task: Prepared, examples: np.ndarray, recipe: Recipe
    ) -> None:
        self.model, self.examples, self.recipe, self.device = model, examples, recipe, sampler.device
        self.batch_size = min(recipe.params["batch_size"], len(examples))
        self.steps = math.ceil(len(examples) / self.batch_size)
        graphs = recipe.cuda_graph and self.device.type == "cuda"
        self.step = Step(model, sampler, task, recipe.params, graphs)
        self.warm_up = min(WARM_UP, self.step.optimizer.most_warm_up_steps / (recipe.epochs * self.steps))
        self.optimiser_state = self.step.optimizer.state

    def train_epoch(self, epoch: int, rng: np.random.Generator) -> Tensor:
        """Return the mean loss. The last batch is filled up with the first examples, so that all have one shape."""
        shape = (self.steps, self.batch_size)
        requests = np.stack([np.resize(rng.permutation(self.examples), shape), *fresh_keys(rng, *shape)], axis=1)
        done = (epoch * self.steps + np.arange(self.steps) + 0.5) / (self.recipe.epochs * self.steps)
        rates = self.recipe.params["learning_rate"] * np.minimum(done / self.warm_up, (1 + np.cos(np.pi * done)) / 2)
        total = torch.zeros((), device=self.device)
        self.model.train()
        for batch, rate in zip(torch.from_numpy(requests), torch.from_numpy(rates.astype(np.float32)), strict=True):
            total += self.step(batch, rate)
        return total / self.steps
