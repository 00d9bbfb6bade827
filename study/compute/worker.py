"""The Tune trainable: one actor that trains run after run."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import ray
from ray import tune

from trainables.data import truncation
from trainables.preprocessing import Prepared
from trainables.results import Outcome, Recipe

if TYPE_CHECKING:
    from trainables.training import Training

REPORT_SECONDS = 1.0  # short epochs are reported together


@dataclass(frozen=True)
class Job:
    task: str
    recipe: Recipe
    stops: list[int]  # epochs after which the driver must be asked whether to go on
    test: bool
    cuda_graph: bool

    def __str__(self) -> str:
        return "job"  # Tune puts this in names and paths


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    arrays: dict[str, np.ndarray] | None


class Worker(tune.Trainable):
    def setup(self, config: dict[str, Any], tasks: dict[str, "ray.ObjectRef[Prepared]"]) -> None:  # type: ignore[override]
        from trainables.runtime import tune_process  # the driver imports this module, and has no use for torch

        tune_process()
        self.tasks = tasks
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.job: Job = new_config["job"]
        self.training: Training | None = None
        return True

    def step(self) -> dict[str, Any]:
        try:
            report = self._train()
        except Exception as error:  # reported and not raised, since Tune would replace the actor
            outcome = self.training.outcome if self.training else Outcome()
            outcome.state, outcome.val_score, outcome.error = "failed", None, f"{type(error).__name__}: {error}"
            report = Report(outcome, None)
        return {"reports": [report]}

    def _train(self) -> Report:
        job, deadline = self.job, time.monotonic() + REPORT_SECONDS
        training = self.training = self.training or self._begin()
        outcome = training.outcome
        while True:
            training.advance(job.test)
            if outcome.state != "running" or len(outcome.curve) in job.stops or time.monotonic() > deadline:
                return Report(outcome, training.arrays() if job.test and outcome.state == "complete" else None)

    def _begin(self) -> "Training":
        from trainables.runtime import choose_device
        from trainables.training import Training

        task, params = ray.get(self.tasks[self.job.task]), self.job.recipe.params
        device = choose_device(task.data.sets, params["batch_size"], truncation(params["truncate_k"]))
        return Training(task, self.job.recipe, device, self.job.cuda_graph)
