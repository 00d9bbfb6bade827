"""The recipes of docs/architecture.md, each followed to the letter: one class or declaration, and one line."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.special import logit

from search_spaces import hyperparameters
from search_spaces.declaration import Hyperparameter, Numbers
from study import notebook
from study.outputs.html import page
from tests.helpers import dataset
from tests.study.studies import train_study
from trainables.learners import LEARNERS
from trainables.learners.one_step import OneStepLearner
from trainables.learners.pooled.pooling import Pooling
from trainables.storage import prefixed, under
from trainables.targets import TARGETS, Number
from trainables.tasks import TASKS


@dataclass(frozen=True)
class Share(Number):
    """A new target: a number between 0 and 1, learned through a logistic link."""

    kind = "share"

    def encode(self, values, scale):
        return values.float()[:, None]

    def loss(self, training, device):
        return lambda outputs, shares, _: torch.binary_cross_entropy_with_logits(outputs, shares).sum()

    def decode(self, outputs, scale):
        return outputs.sigmoid()

    def to_outputs(self, predictions, scale):
        return logit(predictions.clip(0.01, 0.99))


@dataclass(frozen=True)
class PositiveShare:
    """A new task."""

    examples: int = 600

    def load(self, rng):
        data = dataset(examples=self.examples)
        bags = np.split(data.sets.reals[:, 0], data.sets.elements().cumsum()[:-1])
        return replace(data, kind="share", metric="mse", targets=np.array([(bag > 0).mean() for bag in bags]))


@dataclass(frozen=True)
class Linear:
    pooling: Pooling
    weights: np.ndarray

    def predict(self, sets, examples):
        return (self.pooling.apply(sets, examples) @ self.weights[1:] + self.weights[0])[:, None]

    def arrays(self):
        return {"weights": self.weights, **prefixed("pooling", self.pooling.arrays())}

    def cost(self, elements, reals):
        return elements * len(self.weights)


@dataclass(frozen=True)
class Ridge(OneStepLearner):
    """A new learner."""

    family = "linear"

    def fit(self, task, examples, recipe):
        (pooling, x), y = Pooling.fit(task.data.sets, examples), task.data.targets[examples]
        slopes = np.linalg.solve(x.T @ x + recipe.model_params["penalty"] * np.eye(x.shape[1]), x.T @ y)
        return Linear(pooling, np.r_[y.mean(), slopes])

    def from_arrays(self, arrays, target, scale):
        return Linear(Pooling(**under("pooling", arrays)), arrays["weights"])


PENALTY = Hyperparameter("penalty", "of the squared weights", "model", ("ridge",), Numbers(float, gt=0), [1.0, 1e6])


def test_a_new_hyperparameter_target_learner_and_task_go_from_a_study_file_to_a_prediction(tmp_path, monkeypatch):
    monkeypatch.setattr(hyperparameters, "HYPERPARAMETERS", (*hyperparameters.HYPERPARAMETERS, PENALTY))
    monkeypatch.setitem(TARGETS, "share", Share)
    monkeypatch.setitem(LEARNERS, "ridge", Ridge())
    monkeypatch.setitem(TASKS, "positive_share", PositiveShare)

    search = train_study(tmp_path, models=["mi_cnn", "ridge"], tasks=["positive_share"], trials=2, seeds=1)
    summary = notebook.results(tmp_path).summary.set_index("model")
    assert summary.verdict.tolist() == ["learned"] * 2 and summary.penalty["ridge"] == 1
    assert "ridge" in page.write(search.record).read_text()
    rows = pd.DataFrame({"example": [1, 2], "member": 0, "token1": 1, "real1": [-30, 30], "real2": 0})
    assert notebook.load_model(tmp_path, model="ridge").predict(rows).prediction.diff()[1] > 1
    assert notebook.load_model(tmp_path, model="mi_cnn").predict(rows).prediction.between(0, 1).all()
