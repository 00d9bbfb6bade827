"""An exported network, loaded to predict. An example's prediction depends on its content alone."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from trainables.data import Sets, truncation
from trainables.kernels.keys import KEYS
from trainables.learners.network.committee import as_one
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import Sampler
from trainables.learners.training import Params
from trainables.models import Shape
from trainables.storage import Arrays, from_array, under
from trainables.targets import Target
from trainables.targets.base import Scale

SPREAD_PASSES = 8  # permutation_std is taken over this many passes.
# Format 1 did not save the hyperparameters that a network was built with. They were all but these.
_NOT_OF_THE_MODEL = ("learning_rate", "batch_size", "truncate_k", "train_k", "mc_samples", "input_dropout")


class FittedNetwork:
    def __init__(
        self,
        build: Callable[..., nn.Module],
        is_random: Callable[[Sets], bool],
        arrays: Arrays,
        params: Params,
        target: Target,
        scale: Scale,
    ) -> None:
        self.is_random, self.params, self.target, self.scale = is_random, params, target, scale
        model_params = {name: value for name, value in params.items() if name not in _NOT_OF_THE_MODEL}
        if "model_params" in arrays:
            model_params = from_array(arrays["model_params"])
        sizes = from_array(arrays["shape"])
        shape = Shape(**sizes | {"vocabularies": tuple(sizes["vocabularies"])})
        with torch.random.fork_rng(devices=[]):
            self.module = as_one([build(shape, **model_params) for _ in range(arrays.get("networks", 1))])
        self.module.load_state_dict({name: torch.tensor(array) for name, array in under("weights", arrays).items()})

    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        """Every example is permuted by the same keys, so that its place in the file does not matter."""
        samples, examples = self.params["mc_samples"], np.arange(len(sets.counts))
        sampler = Sampler(sets, truncation(self.params["truncate_k"]), torch.device("cpu"))
        count = max(samples, SPREAD_PASSES)
        keys = np.random.RandomState(0).randint(KEYS, size=(2, count, 1))  # NumPy never changes this stream.
        keys = keys[:, : count if self.is_random(sets) else 1].repeat(len(examples), 2)
        passes = Evaluator(self.module, sampler, self.target, self.scale).passes(examples, keys)
        return passes[:samples].mean(0), passes[:SPREAD_PASSES]
