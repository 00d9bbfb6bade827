"""Monte Carlo inference (HATS, equation 2) and how much a model's answers depend on order."""

import numpy as np
import torch
from torch import nn

from trainables.data.preprocessing import Prepared
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.targets import metrics
from trainables.targets.metrics import Scores

CHUNK_ELEMENTS = {"cpu": 2**14, "cuda": 2**19}  # per forward pass: enough to hide overhead, little enough for memory
PROBED_EXAMPLES = 256  # order sensitivity is measured on at most so many examples,
PERMUTATIONS = 16  # with so many single passes,
AVERAGES = 4  # and so many averages of mc_samples passes
LEAST_LOG_COUNT = -30  # so that a predicted count is never exactly zero
DECIMALS = 9  # of a variance; below them is the rounding of float32 sums, which order moves too


class Evaluator:
    def __init__(self, model: nn.Module, sampler: Sampler, task: Prepared) -> None:
        self.model, self.sampler, self.data, self.scaling = model, sampler, task.data, task.preprocessing

    def passes(self, examples: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Predictions [passes, examples, outputs] in the orders that keys [2, passes, examples] give."""
        requests = np.stack([np.broadcast_to(examples, keys.shape[1:]), *keys]).reshape(3, -1)
        cuts = self.sampler.chunks(requests[0], CHUNK_ELEMENTS[self.sampler.device.type])
        parts = torch.from_numpy(requests).to(self.sampler.device).tensor_split(cuts, dim=1)
        self.model.eval()
        with torch.no_grad():
            outputs = torch.cat([self.model(self.sampler.draw(part)) for part in parts]).double()
        if self.data.kind == "classes":
            outputs = outputs.softmax(1)
        elif self.data.metric == "poisson":
            outputs = outputs.clamp(min=LEAST_LOG_COUNT).exp() * self.scaling.typical_count
        else:
            outputs = outputs * self.scaling.target_scale + self.scaling.target_mean
        return outputs.cpu().numpy().reshape(*keys.shape[1:], -1)

    def predict(self, examples: np.ndarray, mc_samples: int, rng: np.random.Generator) -> np.ndarray:
        """[examples, outputs]: the mean over mc_samples fresh orders."""
        return self.passes(examples, fresh_keys(rng, mc_samples, len(examples))).mean(0)

    def order_sensitivity(
        self,
        examples: np.ndarray,
        mc_samples: int,
        rng: np.random.Generator,
        thresholds: np.ndarray | None = None,
        probed: int = PROBED_EXAMPLES,
    ) -> Scores:
        kind, spread = self.data.kind, metrics.target_variance(self.data.kind, self.data.targets[examples])
        examples = rng.permutation(examples)[:probed]
        keys = fresh_keys(rng, PERMUTATIONS, len(examples))
        single = self.passes(examples, keys)
        varied = {"permutation_variance": single, "permutation_variance_averaged": single}
        if mc_samples > 1:
            averages = [self.predict(examples, mc_samples, rng) for _ in range(AVERAGES)]
            varied["permutation_variance_averaged"] = np.stack(averages)
        varied["permutation_variance_elements"] = single
        if self.sampler.sets.max_members > 1:
            for held, level in enumerate(["elements", "members"]):
                one_level = keys.copy()
                one_level[held] = keys[held, 0]
                varied[f"permutation_variance_{level}"] = self.passes(examples, one_level)
        result = {
            name: round(metrics.variance_over_passes(passes) / spread, DECIMALS)
            for name, passes in varied.items()
            if spread
        }
        if kind != "real":
            result["flip_share"] = metrics.flip_share(kind, single, thresholds)
        return result
