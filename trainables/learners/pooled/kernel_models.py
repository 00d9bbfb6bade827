"""Ridge regression on a bag's features, with a linear or a Gaussian kernel.

A model is fitted for every view, kernel width and penalty. They are blended by their leave-one-out loss, which on few
examples is steadier than choosing one. The blend is linear, so it folds into one set of weights for each kernel.
"""

from dataclasses import dataclass

import numpy as np

from trainables.data import Sets
from trainables.data.preprocessing import Prepared
from trainables.learners.calibration import Calibrator, decoded
from trainables.learners.one_step import CrossFitter
from trainables.learners.pooled import ridge
from trainables.learners.pooled.features import Features
from trainables.learners.pooled.pooling import standardisation
from trainables.learners.training import Recipe
from trainables.storage import Arrays, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale

PENALTIES = [0.003, 0.03, 0.3, 3.0]  # relative to the kernel's variance
LINEAR = 0.0  # This stands for the linear kernel among the widths.
LEAST_WEIGHT = 0.005  # A fit with less weight in the blend is dropped.
CLIP = 3  # Standardised features are limited to this, so that one unusual column cannot decide a prediction.
CHUNK = 4096  # examples that are predicted at once


@dataclass(frozen=True)
class View:
    """The kernels on one view of the features."""

    scaling: np.ndarray  # [3, columns]: means, gains and limits. Scaled examples lie about a distance of 1 apart.
    landmarks: np.ndarray  # [landmarks, columns], scaled
    widths: np.ndarray  # [kernels]
    weights: np.ndarray  # [kernels, landmarks, outputs]

    def outputs(self, features: np.ndarray) -> np.ndarray:
        products, distances = _compared(_scaled(features, self.scaling), self.landmarks)
        kernels = (_kernel(products, distances, width) for width in self.widths)
        return sum((kernel @ weights for kernel, weights in zip(kernels, self.weights, strict=True)), np.zeros(1))


@dataclass(frozen=True)
class KernelModel:
    features: Features
    views: list[View]
    shift: np.ndarray
    target: Target
    scale: Scale

    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        outputs = np.tile(self.shift, (len(examples), 1))
        for start in range(0, len(examples), CHUNK):
            found = zip(self.views, self.features.views(sets, examples[start : start + CHUNK]), strict=True)
            outputs[start : start + CHUNK] += sum(view.outputs(x) for view, x in found if len(view.widths))
        return decoded(self.target, self.scale, outputs)

    def arrays(self) -> Arrays:
        arrays = {
            "shift": self.shift,
            "views": np.array(len(self.views)),
            **prefixed("features", self.features.arrays()),
        }
        for number, view in enumerate(self.views):
            arrays |= prefixed(f"view{number}", vars(view))
        return arrays

    def cost(self, elements: float, reals: int) -> float:
        return elements * self.features.cost(reals) + sum(v.landmarks.size + v.weights.size for v in self.views)


@dataclass(frozen=True)
class KernelLearner(CrossFitter):
    features: type[Features]
    widths: tuple[float, ...]  # Examples at the typical distance have a similarity of exp(-width).
    standardise: bool = True  # whether each column of the features is scaled by itself

    family = "kernel"

    def cross_fit(
        self, task: Prepared, examples: np.ndarray, parts: np.ndarray, recipe: Recipe
    ) -> tuple[KernelModel, np.ndarray]:
        """It needs no parts, since it leaves out one example or group at a time."""
        data, scale, params = task.data, task.preprocessing.scale, recipe.model_params
        rng, values, units = np.random.default_rng(recipe.seed), data.targets[examples], data.units[examples]
        features = self.features.fit(data.sets, examples, params, rng)
        landmarks, y = ridge.choose_landmarks(len(examples), rng), data.target.regression_values(values, scale)
        widths = np.array(self.widths if params.get("kernel_width", "blend") == "blend" else [params["kernel_width"]])
        penalties = PENALTIES if params["penalty"] == "blend" else [params["penalty"]]

        unfitted, left_out, weights, intercepts = [], [], [], []
        for matrix in features.views(data.sets, examples):
            scaling = _scaling(matrix, self.standardise)
            x = _scaled(matrix, scaling).astype(np.float16)  # The landmarks are most of an exported model's size.
            unfitted.append((scaling, x[landmarks]))
            products, distances = _compared(x, x[landmarks])
            for width in widths:
                kernel = _kernel(products, distances, width)
                variance = max(np.diagonal(kernel[landmarks]).mean() - kernel.mean(), 1e-6)
                solution = ridge.solve(kernel / variance, landmarks, y, units, penalties)
                left_out += list(solution.left_out)
                weights += list(solution.weights / variance)
                intercepts += list(ridge.INTERCEPT * solution.weights.sum(1))

        scores = np.array(left_out)
        blend = Calibrator(data.target, scale, values).average(scores, least=LEAST_WEIGHT)
        blended = blend.slopes[:, None, None] * np.array(weights)
        blended = blended.reshape(len(unfitted), len(widths), len(penalties), *blended.shape[1:]).sum(2)
        views = [_view(*parts, widths, found) for parts, found in zip(unfitted, blended, strict=True)]
        model = KernelModel(features, views, blend.shift + blend.slopes @ np.array(intercepts), data.target, scale)
        return model, decoded(data.target, scale, blend(scores))

    def from_arrays(self, arrays: Arrays, target: Target, scale: Scale) -> KernelModel:
        views = [View(**under(f"view{number}", arrays)) for number in range(arrays["views"])]
        return KernelModel(self.features(**under("features", arrays)), views, arrays["shift"], target, scale)


def _view(scaling: np.ndarray, landmarks: np.ndarray, widths: np.ndarray, weights: np.ndarray) -> View:
    """Keep only what predicts. A linear kernel alone needs no landmarks, but just one row for each output."""
    used = weights.any((1, 2))
    if not used.any():
        return View(scaling, landmarks[:0], widths[:0], weights[:0, :0])
    if (widths[used] == LINEAR).all():
        return View(scaling, weights[used][0].T @ landmarks, widths[used], np.eye(weights.shape[2])[None])
    return View(scaling, landmarks, widths[used], weights[used])


def _scaling(features: np.ndarray, standardise: bool) -> np.ndarray:
    mean, gain = standardisation(features.astype(np.float64))
    gain = gain if standardise else np.ones_like(gain)
    distance = np.sqrt(2 * np.sum(features.var(0) * gain**2)) or 1
    return np.stack([mean, gain / distance, np.full(len(mean), CLIP / distance if standardise else np.inf)])


def _scaled(features: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    mean, gain, limit = scaling.astype(features.dtype)
    scaled = features - mean
    scaled *= gain
    return np.maximum(np.minimum(scaled, limit, out=scaled), -limit, out=scaled).astype(np.float32, copy=False)


def _compared(x: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inner products and the squared distances, both [examples, landmarks]."""
    x, landmarks = x.astype(np.float64), landmarks.astype(np.float64)
    products = x @ landmarks.T
    return products, (np.vecdot(x, x)[:, None] + np.vecdot(landmarks, landmarks) - 2 * products).clip(min=0)


def _kernel(products: np.ndarray, distances: np.ndarray, width: float) -> np.ndarray:
    return products if width == LINEAR else np.exp(-width * distances)
