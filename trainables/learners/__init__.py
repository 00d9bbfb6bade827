"""The learners: everything that can be fitted to a task. Importing this does not import torch or scikit-learn.

`protocol` says what a learner must offer. `network`, `pooled`, `estimator`, `baselines` and `ensemble` are the kinds
there are, and `export_file` saves any of them.
"""

from dataclasses import asdict
from typing import Any

from trainables.learners.baselines import Constant, SetSizes
from trainables.learners.ensemble import Ensemble
from trainables.learners.estimator import Estimator
from trainables.learners.network.learner import Network, PaddedNetwork
from trainables.learners.pooled.features import MeanEmbedding, Moments, Projections
from trainables.learners.pooled.kernel_models import LINEAR, KernelLearner
from trainables.learners.pooled.tree_models import TreeLearner
from trainables.learners.protocol import Learner

# The learners that wrap a user's own class.
_WRAPPERS = {wrapper.family: wrapper for wrapper in (Network, PaddedNetwork, Estimator)}


def built_in_name(learner: Learner) -> str | None:
    return next((name for name, other in LEARNERS.items() if other == learner), None)


def to_json(learner: Learner) -> str | dict[str, Any]:
    """A built-in learner is saved by its name, so that its code may move."""
    return built_in_name(learner) or {"family": learner.family, **asdict(learner)}


def from_json(content: str | dict[str, Any]) -> Learner:
    if isinstance(content, str):
        return LEARNERS[content]
    fields = dict(content)
    return _WRAPPERS[fields.pop("family", Network.family)](**fields)  # Format 1 had networks only.


# Every task gets both of these, and its models are compared with them.
BASELINES: dict[str, Learner] = {"constant_baseline": Constant(), "size_baseline": SetSizes()}

LEARNERS: dict[str, Learner] = {
    "deepsets": Network("trainables.models.deepsets:DeepSets", invariant=True),
    "mi_cnn": Network("trainables.models.mi_cnn:MICNN", invariant=True),
    "j_lstm": Network("trainables.models.j_lstm:JLSTM", invariant=False),
    "h_lstm": Network("trainables.models.h_lstm:HLSTM", invariant=False),
    "hats": Network("trainables.models.hats:HATS", invariant=False),
    "elman": Network("trainables.models.elman:Elman", invariant=False),
    "williams_zipser": Network("trainables.models.williams_zipser:WilliamsZipser", invariant=False),
    "lstm97": Network("trainables.models.lstm97:LSTM97", invariant=False),
    "janossy": Network("trainables.models.janossy:Janossy", invariant=True, samples_tuples=True),
    "set_transformer": Network("trainables.models.set_transformer:SetTransformer", invariant=True),
    "symmetric": Network("trainables.models.symmetric:Symmetric", invariant=True),
    "pooled_linear": KernelLearner(Moments, (LINEAR,)),
    "pooled_kernel": KernelLearner(Moments, (0.05, 0.5, 2)),
    "pooled_trees": TreeLearner(on_elements=False),
    "element_trees": TreeLearner(on_elements=True),
    "mean_embedding": KernelLearner(MeanEmbedding, (LINEAR, 1), standardise=False),
    "random_projections": KernelLearner(Projections, (0.05, 0.5, 2)),
    "ensemble": Ensemble(from_json),
    **BASELINES,
}
