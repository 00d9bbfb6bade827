"""What a training is asked to do, and what it reports. Importing this does not import torch."""

from dataclasses import dataclass, field
from typing import Literal

from trainables.data import Params
from trainables.models import Model
from trainables.targets.metrics import Scores

State = Literal["running", "complete", "pruned", "diverged", "failed"]


@dataclass(frozen=True)
class Recipe:
    """With the task's data, this decides every number of a training on the CPU."""

    model: Model
    params: Params  # learning_rate, batch_size, truncate_k, mc_samples, and the model's own
    epochs: int
    patience: int | None
    seed: int
    refit: bool = False  # train on the validation examples too, and keep the last weights
    held_out: tuple[int, ...] = ()  # training examples that are not trained on, and take the test examples' place


@dataclass
class Outcome:
    """How a training went, so far."""

    state: State = "running"
    curve: list[Scores] = field(default_factory=list)  # per epoch: train_loss, val_loss and validation scores
    val_score: float | None = None  # of the best weights; until complete, on the examples that are monitored
    metrics: Scores = field(default_factory=dict)  # cost from the start, the rest once complete
    train_seconds: float = 0.0
    seconds: float = 0.0
    error: str | None = None
    host: str = ""  # where it last ran
    # The last three are of the runs after a search. None of them has seen test data.
    kept_score: float | None = None  # of the kept weights on all validation examples, even if they trained on them
    selection_score: float | None = None  # what models are ranked by: no choice of trial or epoch has flattered it
    val_error: float = 0.0  # the standard error of both
