"""A user's scikit-learn estimator, fitted to pooled features and saved with skops in place of pickle."""

import pkgutil
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainables.data import Dataset, Sets
from trainables.data.preprocessing import Prepared
from trainables.errors import InputError
from trainables.learners import source_code
from trainables.learners.one_step import OneStepLearner
from trainables.learners.pooled.pooling import Pooling
from trainables.learners.training import Params, Recipe
from trainables.storage import Arrays, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale

CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class Estimator(OneStepLearner):
    path: str  # module:name of an estimator's class, or of an unfitted estimator such as a Pipeline
    code: str = ""  # the fingerprint of its source
    arguments: Params = field(default_factory=dict)  # fixed parameters from the study file

    family = "estimator"

    def unfitted(self) -> Any:
        from sklearn.base import clone

        found = source_code.resolve(self.path)
        return found(**self.arguments) if isinstance(found, type) else clone(found).set_params(**self.arguments)

    def refusal(self, data: Dataset) -> str | None:
        from sklearn.utils import get_tags

        kind, needed = get_tags(self.unfitted()).estimator_type, data.target.estimator_type
        return None if kind == needed else f"this target needs a {needed}, and it is a {kind}"

    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> "FittedEstimator":
        data, estimator = task.data, self.unfitted().set_params(**recipe.model_params)
        parameters = estimator.get_params().items()
        unseeded = [name for name, value in parameters if name.endswith("random_state") and value is None]
        estimator.set_params(**dict.fromkeys(unseeded, recipe.seed))
        (pooling, features), values = (
            Pooling.fit(data.sets, examples),
            data.target.for_estimator(data.targets[examples]),
        )
        # An estimator that weighs the classes itself must not have them weighed again.
        weighs = any(name.endswith("class_weight") and value is not None for name, value in parameters)
        if data.target.estimator_type == "classifier" and not hasattr(estimator, "predict_proba"):
            estimator, weighs = _calibrated(estimator, values), False  # Calibration undoes its weights.
        adjustment = np.zeros(0) if weighs else data.target.adjustment(data.targets[examples])
        return FittedEstimator(estimator.fit(features, values), pooling, data.target, adjustment)

    def from_arrays(self, arrays: Arrays, target: Target, scale: Scale) -> "FittedEstimator":
        source_code.warn_if_edited(self.path, self.code)
        estimator, pooling = _loads(arrays["estimator"].tobytes()), Pooling(**under("pooling", arrays))
        return FittedEstimator(estimator, pooling, target, arrays["adjustment"])


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Any
    pooling: Pooling
    target: Target
    adjustment: np.ndarray

    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        predictions = self.target.from_estimator(self.estimator, self.pooling.apply(sets, examples))
        return self.target.adjusted(predictions, self.adjustment)

    def arrays(self) -> Arrays:
        arrays = {"estimator": np.frombuffer(dumps(self.estimator), np.uint8), "adjustment": self.adjustment}
        return arrays | prefixed("pooling", self.pooling.arrays())

    def cost(self, elements: float, reals: int) -> float:
        return elements * self.pooling.scaling.shape[1] + _operations(self.estimator, set())


def _calibrated(classifier: Any, labels: np.ndarray) -> Any:
    """Give probabilities to a classifier that has only a decision function, such as an SVM, by Platt's method."""
    from sklearn.calibration import CalibratedClassifierCV

    rarest = int(np.unique(labels, return_counts=True)[1].min())
    return CalibratedClassifierCV(classifier, cv=max(2, min(CALIBRATION_FOLDS, rarest)), ensemble=False)


def _operations(part: Any, seen: set[int]) -> float:
    """Estimate the work of one prediction: one operation for each fitted number, and the depth of each tree."""
    if id(part) in seen:
        return 0
    seen.add(id(part))
    if hasattr(part, "node_count") and hasattr(part, "max_depth"):
        return float(part.max_depth)
    if hasattr(part, "get_max_depth"):  # a tree of histogram gradient boosting
        return float(part.get_max_depth())
    if isinstance(part, np.ndarray) and part.dtype != object:
        return part.size if part.dtype.kind == "f" else 0
    if isinstance(part, np.ndarray | list | tuple):
        return sum(_operations(inner, seen) for inner in part)
    return sum(_operations(inner, seen) for inner in getattr(part, "__dict__", {}).values() if not callable(inner))


def dumps(estimator: Any) -> bytes:
    """An estimator that could not be loaded again fails here, and not only in a prediction."""
    import skops.io

    saved = skops.io.dumps(estimator)
    _trusted_types(saved)
    return saved


def _loads(saved: bytes) -> Any:
    import skops.io

    return skops.io.loads(saved, trusted=_trusted_types(saved))


def _trusted_types(saved: bytes) -> list[str]:
    """Return the types in a skops file that skops itself does not vouch for. Any that could run code is refused.

    We add any estimator's class, and scikit-learn's inner classes (such as trees) and functions that score features.
    """
    import skops.io
    from sklearn.base import BaseEstimator

    names = skops.io.get_untrusted_types(data=saved)
    for name in names:
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"this model needs {name}; put its folder on PYTHONPATH ({error})") from error
        inner = isinstance(found, type) and (found.__module__.startswith("sklearn.") or found is np.dtype)
        scores = name.startswith(("sklearn.feature_selection.", "sklearn.metrics.pairwise."))
        scores = scores and getattr(found, "__module__", "").startswith(name.rpartition(".")[0])
        if not (inner or scores or (isinstance(found, type) and issubclass(found, BaseEstimator))):
            raise InputError(f"the estimator holds {name}, which is no estimator and cannot be loaded safely")
    return names
