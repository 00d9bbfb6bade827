"""Monte Carlo inference (HATS, equation 2), and how much a network's answers depend on order."""

from functools import partial

import numpy as np
import torch
from torch import nn

from trainables.learners.calibration import recalibrated
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.targets import Target
from trainables.targets.base import Scale
from trainables.targets.metrics import Scores, variance_over_passes

CHUNK_ELEMENTS = {"cpu": 2**14, "cuda": 2**19}  # in one forward pass: enough to hide overhead, few enough for memory
PROBED_EXAMPLES = 256  # Order sensitivity is measured on at most this many examples,
PERMUTATIONS = 16  # with this many single passes,
AVERAGES = 4  # and with this many averages of mc_samples passes.
DECIMALS = 9  # A variance is rounded, because order also moves the rounding of float32 sums.


class Evaluator:
    def __init__(
        self, model: nn.Module, sampler: Sampler, target: Target, scale: Scale, calibration: np.ndarray | None = None
    ) -> None:
        self.model, self.sampler, self.target, self.scale = model, sampler, target, scale
        self._calibrated = partial(recalibrated, target, scale, calibration=calibration)

    def passes(self, examples: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return predictions [passes, examples, outputs] in the orders that keys [2, passes, examples] give."""
        return self._calibrated(self._uncalibrated_passes(examples, keys))

    def _uncalibrated_passes(self, examples: np.ndarray, keys: np.ndarray) -> np.ndarray:
        requests = np.stack([np.broadcast_to(examples, keys.shape[1:]), *keys]).reshape(3, -1)
        self.model.eval()
        draw = self.sampler.defer if getattr(self.model, "reads_in_parts", False) else self.sampler.draw
        with torch.no_grad():
            outputs = self.sampler.in_parts(
                torch.from_numpy(requests),
                CHUNK_ELEMENTS[self.sampler.device.type],
                lambda parts: torch.cat([self.model(draw(part)) for part in parts]).double(),
            )
        return self.target.decode(outputs, self.scale).cpu().numpy().reshape(*keys.shape[1:], -1)

    def predict(self, examples: np.ndarray, mc_samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return [examples, outputs], the mean over mc_samples fresh orders."""
        return self._calibrated(self._uncalibrated_passes(examples, fresh_keys(rng, mc_samples, len(examples))).mean(0))

    def order_sensitivity(
        self,
        examples: np.ndarray,
        target_variance: float,
        mc_samples: int,
        rng: np.random.Generator,
        thresholds: np.ndarray | None = None,
    ) -> Scores:
        """Return the variances over orders, as shares of the target's, and the share of answers that order changes."""
        keys = fresh_keys(rng, PERMUTATIONS, len(examples))
        single = self.passes(examples, keys)
        varied = {"permutation_variance": single, "permutation_variance_averaged": single}
        if mc_samples > 1:
            averages = [self.predict(examples, mc_samples, rng) for _ in range(AVERAGES)]
            varied["permutation_variance_averaged"] = np.stack(averages)
        varied["permutation_variance_elements"] = single
        if self.sampler.sets.max_members > 1:
            for fixed, level in enumerate(["elements", "members"]):  # One level varies while the other's key is fixed.
                one_level = keys.copy()
                one_level[fixed] = keys[fixed, 0]
                varied[f"permutation_variance_{level}"] = self.passes(examples, one_level)
        result = {}
        if target_variance:
            for name, passes in varied.items():
                result[name] = round(variance_over_passes(passes) / target_variance, DECIMALS)
        if self.target.discrete:
            answers = self.target.answers(single, thresholds)
            result["flip_share"] = float((answers != answers[0]).any(0).mean())
        return result
