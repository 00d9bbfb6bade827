"""Training a network an epoch at a time (HATS, Algorithm 1), and keeping the weights that do best on validation."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from trainables.data import Sets, truncation
from trainables.data.preprocessing import Prepared
from trainables.learners.network.cost import cost_per_pass
from trainables.learners.network.evaluation import PROBED_EXAMPLES, Evaluator
from trainables.learners.network.inspection import inspect
from trainables.learners.network.monitor import Monitor, monitoring
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.learners.network.step import GraphedStep, Step
from trainables.learners.training import Outcome, Recipe, Stage, Training, require_finite
from trainables.models import Shape
from trainables.storage import Arrays, as_array, from_array, prefixed, under
from trainables.targets.metrics import METRICS, Scores

WARM_UP = 0.05  # The learning rate rises during this share of all steps, and then falls to zero along a cosine.
LEAST_PROBED = 16  # Order sensitivity is measured on at least this many examples, however large the sets are.
MOST_GPU_ROWS = 2**22  # in a padded batch
# Each use of random numbers has a stream of its own. The numbers decide the recorded results, so they must stay.
_STREAMS = {"order": 0, "monitor": 1, "validation": 2, "test": 3, "layers": 4, "inspection": 5}


def choose_device(sets: Sets, batch_size: int, truncate_k: int | None) -> torch.device:
    """Return the GPU if this process has one, unless padding every set to the largest would make a batch too big."""
    rows = batch_size * sets.max_members * sets.kept(truncate_k)
    return torch.device("cuda" if rows <= MOST_GPU_ROWS and torch.cuda.is_available() else "cpu")


def shape_of(task: Prepared, k: int) -> Shape:
    sets, train = task.data.sets, task.data.train
    return Shape(
        vocabularies=tuple(len(vocabulary) + 1 for vocabulary in task.preprocessing.vocabularies),
        reals=sets.reals.shape[1],
        outputs=task.data.target.outputs,
        typical_elements=float(sets.elements(k)[train].mean()),
        typical_members=float(sets.counts[train].mean()),
        largest_set=min(k, int(sets.sizes[sets.entries_of(train)].max(initial=0))),
        most_members=int(sets.counts[train].max()),
    )


class NetworkTraining(Training):
    def __init__(
        self, build: Callable[..., nn.Module], is_random: bool, task: Prepared, recipe: Recipe, device: torch.device
    ) -> None:
        started = time.perf_counter()
        super().__init__(task, recipe)
        task, params = self.task, recipe.params
        self.device, self.is_random = device, is_random
        self.learning_rate, self.mc_samples = params["learning_rate"], params["mc_samples"]
        self.batch_size = min(params["batch_size"], len(self.examples))
        self.steps = math.ceil(len(self.examples) / self.batch_size)

        sampler = Sampler(self.data.sets, truncation(params["truncate_k"]), device)
        self.shape = shape_of(task, sampler.k)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.model = build(self.shape, **recipe.model_params)
        cost = self.mc_samples * cost_per_pass(self.model, self.shape, fused=device.type == "cpu")
        weights = sum(parameter.numel() for parameter in self.model.parameters())

        train_sampler = sampler.for_training(truncation(params.get("train_k", "all")))
        step = Step(self.model.to(device), train_sampler, task, params)
        self._optimiser = step.state
        self.train_batch = GraphedStep(step) if recipe.cuda_graph and device.type == "cuda" else step
        self.evaluator = Evaluator(self.model, sampler, self.target, task.preprocessing.scale)
        # Where training samples the sets, so does the validation after each epoch. It would cost more than the epoch.
        self._epoch_evaluator = Evaluator(self.model, train_sampler, self.target, task.preprocessing.scale)

        self._monitored, self._monitor_samples = monitoring(self.data, self.mc_samples)
        self.monitor = Monitor()
        self._best_weights: dict[str, Tensor] = {}
        self.outcome = Outcome(metrics={"cost": cost, "weights": weights}, invariant=not is_random)
        self.outcome.seconds = time.perf_counter() - started

    def step(self) -> Scores:
        started, epoch = time.perf_counter(), len(self.outcome.curve)
        _seed_layers(int(self._rng("layers", epoch).integers(2**63)), self.device)
        train_loss = self.train_epoch(epoch).item()
        self.outcome.train_seconds += time.perf_counter() - started
        require_finite(train_loss, "training loss")
        return {"train_loss": train_loss, **({} if self.recipe.refit else self._validate())}

    def train_epoch(self, epoch: int) -> Tensor:
        """Return the mean loss. The last batch is filled up with the first examples, so that all have one shape."""
        rng, shape = self._rng("order", epoch), (self.steps, self.batch_size)
        requests = np.stack([np.resize(rng.permutation(self.examples), shape), *fresh_keys(rng, *shape)], axis=1)
        done = (epoch * self.steps + np.arange(self.steps) + 0.5) / (self.recipe.epochs * self.steps)
        rates = self.learning_rate * np.minimum(done / WARM_UP, (1 + np.cos(np.pi * done)) / 2)
        plan = (torch.from_numpy(array).to(self.device, non_blocking=True) for array in (requests, np.float32(rates)))
        total = torch.zeros((), device=self.device)
        self.model.train()
        for batch, rate in zip(*plan, strict=True):
            total += self.train_batch(batch, rate)
        return total / self.steps

    def is_trained(self) -> bool:
        epochs = len(self.outcome.curve)
        waited = 0 if self.recipe.refit else epochs - self.monitor.progressed
        return epochs == self.recipe.epochs or waited >= (self.recipe.patience or math.inf)

    def keep_best(self) -> float:
        self.model.load_state_dict(self._best_weights)
        return self.monitor.optimism()

    def predict(self, examples: np.ndarray, stage: Stage) -> np.ndarray:
        return self.evaluator.predict(examples, self.mc_samples, self._rng(stage))

    def order_sensitivity(self, examples: np.ndarray, stage: Stage) -> Scores:
        """Where training sees only a share of each set, only that share of the usual examples is probed."""
        share = self._epoch_evaluator.sampler.k / max(self.evaluator.sampler.k, 1)
        probed = max(LEAST_PROBED, round(share * PROBED_EXAMPLES))
        variance, rng = self.target.variance(self.data.targets[examples]), self._rng(stage, 1)
        chosen = rng.permutation(examples)[:probed]
        return self.evaluator.order_sensitivity(chosen, variance, self.mc_samples, rng, self.thresholds)

    def model_arrays(self) -> Arrays:
        settings = {"shape": as_array(asdict(self.shape)), "model_params": as_array(self.recipe.model_params)}
        return settings | prefixed("weights", _to_arrays(self.model.state_dict()))

    def inspection(self) -> Arrays:
        return inspect(self.evaluator, self.task, self.is_random, self._rng("inspection"))

    def checkpoint(self) -> Arrays:
        """An epoch's learning rates and random numbers follow from its number, so they are not saved."""
        arrays = {"progress": as_array([asdict(self.outcome), *vars(self.monitor).values()])}
        tensors = {"weights": self.model.state_dict(), "best": self._best_weights, "optimiser": self._optimiser}
        for name, part in tensors.items():
            arrays |= prefixed(name, _to_arrays(part))
        return arrays

    def restore(self, checkpoint: Arrays) -> None:
        def tensors(part: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array, device=self.device) for name, array in under(part, checkpoint).items()}

        outcome, *monitor = from_array(checkpoint["progress"])
        self.outcome, self.monitor, self._best_weights = Outcome(**outcome), Monitor(*monitor), tensors("best")
        if self.outcome.state == "complete":  # A finished trial is to be tested, and that is a run of its own.
            sizes = {name: self.outcome.metrics[name] for name in ("cost", "weights")}
            kept = METRICS[self.data.metric].sign * self.monitor.best[0]
            self.outcome = Outcome(curve=self.outcome.curve, val_score=kept, metrics=sizes)
        self.outcome.invariant = not self.is_random
        self.model.load_state_dict(tensors("weights"))
        for name, tensor in tensors("optimiser").items():
            self._optimiser[name].copy_(tensor)

    def _rng(self, stream: str, *more: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, _STREAMS[stream], *more])

    def _validate(self) -> Scores:
        predictions = self._epoch_evaluator.predict(self._monitored, self._monitor_samples, self._rng("monitor"))
        require_finite(predictions, "prediction")
        scores, improved = self.monitor.observe(self.task, len(self.outcome.curve) + 1, self._monitored, predictions)
        if improved:
            self.outcome.val_score = scores[f"val_{self.data.metric}"]
            self._best_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        return scores


def _to_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _seed_layers(seed: int, device: torch.device) -> None:
    """Seed the layers that draw random numbers, such as dropout."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
