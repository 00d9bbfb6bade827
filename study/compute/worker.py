"""The Tune trainable: one actor that trains run after run."""

import os
import socket
import time
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from study import collector
from study.compute import bag_transfer
from study.compute.capacity import GpuStatus
from trainables.data.preprocessing import Prepared
from trainables.learners.protocol import Learner
from trainables.learners.shown_elements import shown_elements
from trainables.learners.training import Outcome, Recipe, Training
from trainables.storage import Arrays

REPORT_SECONDS = 1.0  # Short epochs are reported together.
Tasks = dict[tuple[str, int | None], "ray.ObjectRef[Prepared]"]


class Parcel:
    """A run's recipe and checkpoint, which can hold large arrays, on their way to a worker.

    Tune copies a trial's config, sends it back with every report, keeps it to the end and then writes it as JSON. So
    the arrays go through Ray's object store, and both ends let go of them once they are no longer needed.
    """

    def __init__(self, recipe: Recipe, checkpoint: Arrays | None) -> None:
        content = (recipe, checkpoint)
        self._content: Any = ray.put(content) if checkpoint or recipe.members else content

    def __deepcopy__(self, memo: object) -> "Parcel":
        return self

    def open(self) -> tuple[Recipe, Arrays | None]:
        content = self._content if isinstance(self._content, tuple) else ray.get(self._content)
        self.discard()
        return content

    def discard(self) -> None:
        self._content = None


@dataclass(frozen=True)
class Job:
    """All that a worker is told of a run."""

    task: tuple[str, int | None]  # its name and fold
    learner: Learner
    parcel: Parcel
    rungs: list[int]  # epochs after which the driver must be asked whether to go on
    test: bool  # whether it ends on the test data
    inspect: bool  # whether it also gives what the report shows of a model
    checkpoint_seconds: float
    gpus: float  # its share of a GPU

    def __str__(self) -> str:
        return "job"  # Tune puts this in names and paths


@dataclass(frozen=True, repr=False)  # Tune formats each result for a log that is off, which is slow for arrays.
class Report:
    outcome: Outcome
    arrays: Arrays | None  # a checkpoint or, at the end of a run that met the test data, its results
    needs_room: bool = False  # It ran out of the GPU's memory, and should go on elsewhere from its checkpoint.


class BrokenGpuError(Exception):
    """The process can no longer use its GPU. Tune ends an actor that raises, and the run goes on in another."""


class Worker(tune.Trainable):
    """Tune reuses an actor only for runs that ask for the same resources.

    The driver imports this module too and needs no torch, so whatever imports torch is imported in the methods.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["job"].gpus if "job" in config else 0}])

    def setup(self, config: dict[str, Any], tasks: Tasks, driver_node: str) -> None:  # type: ignore[override]
        if not config["job"].gpus:  # Ray shows every GPU to an actor that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        collector.relax()
        from trainables import gpu, runtime

        runtime.configure_process()
        self.tasks, self.driver_node, self.gpu = tasks, driver_node, None
        if config["job"].gpus:
            self.gpu = GpuStatus(ray.get_runtime_context().get_node_id(), socket.gethostname(), gpu.problem())
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        from trainables import gpu

        self.job: Job = new_config["job"]
        self.training: Training | None = None
        self._saved = 0.0  # the training's seconds at its last checkpoint
        gpu.release_memory()  # The other workers on this GPU may need what the last run took.
        return True

    def step(self) -> dict[str, Any]:
        try:
            report = self._train()
        except Exception as error:  # It is reported and not raised, because Tune would replace the actor.
            report = self._report_of(error)
        return {"reports": [report], "gpu": self.gpu}

    def _report_of(self, error: Exception) -> Report:
        from trainables import gpu

        cause = f"{type(error).__name__}: {error}"
        if gpu.is_broken():
            raise BrokenGpuError(cause.splitlines()[0]) from None
        outcome = self.training.outcome if self.training else Outcome(host=socket.gethostname())
        if self.job.gpus and gpu.is_out_of_memory(error):
            return Report(outcome, None, needs_room=True)
        outcome.state, outcome.val_score, outcome.error = "failed", None, cause
        return Report(outcome, None)

    def _train(self) -> Report:
        """Train until the run ends, or until a checkpoint, a rung or a report is due."""
        job, deadline = self.job, time.monotonic() + REPORT_SECONDS
        training = self.training = self.training or self._begin()
        outcome = training.outcome
        while True:
            training.advance(job.test)
            if outcome.state == "complete":
                return Report(outcome, self._results(training) if job.test else training.checkpoint())
            if outcome.state != "running":
                return Report(outcome, None)
            if outcome.seconds - self._saved >= job.checkpoint_seconds:
                self._saved = outcome.seconds
                return Report(outcome, training.checkpoint())
            if len(outcome.curve) in job.rungs or time.monotonic() > deadline:
                return Report(outcome, None)

    def _results(self, training: Training) -> Arrays:
        arrays, (_, fold) = training.arrays(self.job.inspect), self.job.task
        return arrays | shown_elements(self.job.learner, training, arrays) if self.job.inspect and not fold else arrays

    def _begin(self) -> Training:
        recipe, checkpoint = self.job.parcel.open()
        task = bag_transfer.on_this_node(ray.get(self.tasks[self.job.task]), self.driver_node)
        training = self.job.learner.start(task, recipe)
        if checkpoint:
            training.restore(checkpoint)
        self._saved, training.outcome.host = training.outcome.seconds, socket.gethostname()
        return training
