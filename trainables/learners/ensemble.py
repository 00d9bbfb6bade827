"""The ensemble: a calibrated blend of a task's other models, fitted to their out-of-fold or validation predictions.

It trains nothing itself. Its members' runs come with its recipe, and its export holds the members that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainables.data import Sets
from trainables.data.preprocessing import Prepared
from trainables.data.splits import inner_parts
from trainables.learners.calibration import Blend, Calibrator, decoded, recalibrated
from trainables.learners.protocol import Fitted, Learner
from trainables.learners.training import Params, Recipe, Stage, Training
from trainables.storage import Arrays, as_array, from_array, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale
from trainables.targets.metrics import Scores, variance_over_passes

LEAST_WEIGHT = 0.02  # A member with less weight is left out, which saves its cost.
PARTS = 4
PROBED_EXAMPLES = 64  # Order sensitivity is measured on this many.


@dataclass(frozen=True)
class Ensemble(Learner):
    from_json: Callable[[Any], Learner] = field(repr=False, compare=False)  # This rebuilds a member's learner.

    family = "ensemble"
    combines = True

    def start(self, task: Prepared, recipe: Recipe) -> Training:
        return _Training(self, task, recipe)

    def load(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        members = [
            self.from_json(member["learner"]).load_calibrated(
                under(f"member{i}", arrays), member["params"], target, scale
            )
            for i, member in enumerate(from_array(arrays["members"]))
        ]
        return _Fitted(members, Blend(**under("blend", arrays)), target, scale)


@dataclass(frozen=True)
class _Fitted:
    members: list[Fitted]
    blend: Blend
    target: Target
    scale: Scale

    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        """All members of one fold share its preprocessing, so they take the same sets."""
        means, passes = zip(*(member.predict(sets) for member in self.members), strict=True)
        return self._blended(np.array(means)), self._blended(np.array(np.broadcast_arrays(*passes)))

    def _blended(self, predictions: np.ndarray) -> np.ndarray:
        return decoded(self.target, self.scale, self.blend(self.target.to_outputs(predictions, self.scale)))


class _Training(Training):
    def __init__(self, learner: Ensemble, task: Prepared, recipe: Recipe) -> None:
        super().__init__(task, recipe)
        self.learner, self.members = learner, list(recipe.members)
        if not self.members:
            raise ValueError("every other model of this task failed, so there is nothing to combine")

    def step(self) -> Scores:
        values, outputs = self.data.targets[self.validation], self._outputs("validation")
        blend = Calibrator(self.target, self.scale, values).stack(outputs, are_outputs=True, least=LEAST_WEIGHT)
        self.validated = decoded(
            self.target, self.scale, blend(outputs) if self.recipe.parts else self._cross_fitted(outputs)
        )
        used = blend.weights > 0
        self.members = [member for member, is_used in zip(self.members, used, strict=True) if is_used]
        self.blend = Blend(blend.weights[used], blend.slopes[used], blend.shift)
        self.outcome.invariant = all(member.outcome.invariant for member in self.members)
        self.outcome.metrics["cost"] = sum(member.outcome.metrics["cost"] for member in self.members)
        self.outcome.shares = dict(
            zip((member.name for member in self.members), self.blend.weights.tolist(), strict=True)
        )
        return self.validation_row(self.validated)

    def _cross_fitted(self, outputs: np.ndarray) -> np.ndarray:
        """Predict each part of the validation examples by a blend of the other parts.

        Without inner cross-validation no other model is fitted to these examples, so the ensemble must not be either.
        """
        values, rng = self.data.targets[self.validation], np.random.default_rng(self.recipe.seed)
        parts = inner_parts(self.target.strata(values), self.data.units[self.validation], PARTS, rng)
        blended = outputs.mean(0)
        for held_out in (parts == part for part in range(parts.max() + 1) if parts.any()):
            calibrator = Calibrator(self.target, self.scale, values[~held_out])
            blended[held_out] = calibrator.stack(outputs[:, ~held_out], True, LEAST_WEIGHT)(outputs[:, held_out])
        return blended

    def is_trained(self) -> bool:
        return bool(self.outcome.curve)

    def optimism(self) -> float:
        """The members' validation predictions are flattered by their choices of an epoch, and so are the blend's."""
        optimisms = [member.outcome.optimism for member in self.members]
        return float(self.blend.weights @ optimisms)

    def predict(self, stage: Stage) -> np.ndarray:
        if stage == "validation":
            return self.validated
        return decoded(self.target, self.scale, self.blend(self._outputs(stage)))

    def order_sensitivity(self, stage: Stage) -> Scores:
        """Only the variance of a single pass is measured, since members differ in how many passes they average."""
        examples = self.examples_of(stage)
        variance = self.target.variance(self.data.targets[examples])
        if self.outcome.invariant or not variance:
            return self.no_order_sensitivity(stage)
        probed = self.data.sets.of_examples(np.random.default_rng(0).permutation(examples)[:PROBED_EXAMPLES])
        passes = self.learner.load(self.model_arrays(), {}, self.target, self.scale).predict(probed)[1]
        passes = recalibrated(self.target, self.scale, passes, self.calibration)
        return {"permutation_variance": variance_over_passes(passes) / variance}

    def model_arrays(self) -> Arrays:
        listed = [{"name": member.name, "learner": member.learner, "params": member.params} for member in self.members]
        arrays = {"members": as_array(listed), **prefixed("blend", vars(self.blend))}
        for number, member in enumerate(self.members):
            arrays |= prefixed(f"member{number}", under("network", member.arrays))
        return arrays

    def _outputs(self, stage: Stage) -> np.ndarray:
        """Return [members, examples, outputs]."""
        name = "predictions" if stage == "test" else "validation"
        return self.target.to_outputs(np.array([member.arrays[name] for member in self.members]), self.scale)
