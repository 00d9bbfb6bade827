"""One training, an epoch at a time (HATS, Algorithm 1), keeping the weights that do best on validation."""

import math
import time
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor

from trainables.data import own_params, truncation
from trainables.data.preprocessing import Prepared
from trainables.learners.network.cost import cost_per_pass
from trainables.learners.network.evaluation import PROBED_EXAMPLES, Evaluator
from trainables.learners.network.inspection import inspect
from trainables.learners.network.monitor import Monitor, monitoring
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.learners.network.step import GraphedStep, Step
from trainables.learners.training import Outcome, Recipe
from trainables.models import Shape
from trainables.storage import Arrays, as_array, from_array, prefixed, under
from trainables.targets import metrics, thresholds
from trainables.targets.metrics import METRICS, Scores

WARM_UP = 0.05  # the share of all steps in which the learning rate rises; it then falls to zero along a cosine
LEAST_PROBED = 16  # examples on which order sensitivity is measured, where sets are so large that training samples them
CPU = torch.device("cpu")
_ORDER, _MONITOR, _VALIDATION, _TEST, _LAYERS, _INSPECTION = range(6)  # random streams


def shape_of(task: Prepared, k: int) -> Shape:
    sets, train = task.data.sets, task.data.train
    return Shape(
        vocabularies=tuple(len(vocabulary) + 1 for vocabulary in task.preprocessing.vocabularies),
        reals=sets.reals.shape[1],
        outputs=len(task.data.classes) or 1,
        typical_elements=float(sets.elements(k)[train].mean()),
        typical_members=float(sets.counts[train].mean()),
        largest_set=min(k, int(sets.sizes[sets.entries_of(train)].max(initial=0))),
        most_members=int(sets.counts[train].max()),
    )


class Training:
    def __init__(self, task: Prepared, recipe: Recipe, device: torch.device = CPU, cuda_graph: bool = False) -> None:
        started = time.perf_counter()
        if recipe.held_out:
            held_out = np.array(recipe.held_out)
            task = replace(task, data=replace(task.data, train=np.setdiff1d(task.data.train, held_out), test=held_out))
        self.task, self.data, self.recipe, self.device = task, task.data, recipe, device
        params, data = recipe.params, task.data
        self.learning_rate, self.mc_samples = params["learning_rate"], params["mc_samples"]
        self._train = np.concatenate([data.train, data.validation]) if recipe.refit else data.train
        self.batch_size = min(params["batch_size"], len(self._train))
        self.steps = math.ceil(len(self._train) / self.batch_size)
        sampler = Sampler(data.sets, truncation(params["truncate_k"]), device)
        shape = self.shape = shape_of(task, sampler.k)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            self.model = recipe.model.build(shape, **own_params(params))
        cost = self.mc_samples * cost_per_pass(self.model, shape, fused=device.type == "cpu")
        weights = sum(parameter.numel() for parameter in self.model.parameters())
        train_sampler = sampler.for_training(truncation(params.get("train_k", "all")))
        step = Step(self.model.to(device), train_sampler, task, params)
        self._optimiser = step.state
        self.step = GraphedStep(step) if cuda_graph and device.type == "cuda" else step
        self.evaluator = Evaluator(self.model, sampler, task)
        self._epoch_evaluator = Evaluator(self.model, train_sampler, task)  # whole sets would cost more than the epoch

        self._monitored, self._monitor_samples = monitoring(data, self.mc_samples)
        self.monitor = Monitor()
        self._best_weights: dict[str, Tensor] = {}
        self.predictions: np.ndarray | None = None
        self.thresholds: np.ndarray | None = None
        self.outcome = Outcome(metrics={"cost": cost, "weights": weights}, seconds=time.perf_counter() - started)

    def advance(self, test: bool = False) -> None:
        """Train one epoch. After the last, score the best weights on validation data or, if `test`, on test data."""
        started, outcome = time.perf_counter(), self.outcome
        try:
            if not self._is_trained():  # as it is when a finished trial is restored to be tested
                self._epoch()
            if self._is_trained():
                self._conclude(test)
        except FloatingPointError as error:
            outcome.state, outcome.val_score, outcome.error = "diverged", None, str(error)
        outcome.seconds += time.perf_counter() - started

    def train_epoch(self, epoch: int) -> Tensor:
        """The mean loss. The last batch is filled from the epoch's first examples, so that all have one shape."""
        rng, shape = self._rng(_ORDER, epoch), (self.steps, self.batch_size)
        requests = np.stack([np.resize(rng.permutation(self._train), shape), *fresh_keys(rng, *shape)], axis=1)
        done = (epoch * self.steps + np.arange(self.steps) + 0.5) / (self.recipe.epochs * self.steps)
        rates = self.learning_rate * np.minimum(done / WARM_UP, (1 + np.cos(np.pi * done)) / 2)
        plan = (torch.from_numpy(array).to(self.device, non_blocking=True) for array in (requests, np.float32(rates)))
        total = torch.zeros((), device=self.device)
        self.model.train()
        for batch, rate in zip(*plan, strict=True):
            total += self.step(batch, rate)
        return total / self.steps

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, *stream])

    def _is_trained(self) -> bool:
        epochs = len(self.outcome.curve)
        waited = 0 if self.recipe.refit else epochs - self.monitor.progressed
        return epochs == self.recipe.epochs or waited >= (self.recipe.patience or math.inf)

    def _epoch(self) -> None:
        started, outcome = time.perf_counter(), self.outcome
        _seed_layers(int(self._rng(_LAYERS, len(outcome.curve)).integers(2**63)), self.device)
        train_loss = self.train_epoch(len(outcome.curve)).item()
        outcome.train_seconds += time.perf_counter() - started
        _require_finite(train_loss, "training loss")
        outcome.curve.append({"train_loss": train_loss, **({} if self.recipe.refit else self._validate())})

    def _validate(self) -> Scores:
        predictions = self._epoch_evaluator.predict(self._monitored, self._monitor_samples, self._rng(_MONITOR))
        _require_finite(predictions, "prediction")
        scores, improved = self.monitor.observe(self.task, len(self.outcome.curve) + 1, self._monitored, predictions)
        if improved:
            self.outcome.val_score = scores[f"val_{self.data.metric}"]
            self._best_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        return scores

    def _conclude(self, test: bool) -> None:
        data, outcome = self.data, self.outcome
        if not self.recipe.refit:
            self.model.load_state_dict(self._best_weights)
        if self.recipe.held_out:
            scores = self._score(data.test, _VALIDATION)
            outcome.selection_score, outcome.val_error = scores[data.metric], scores["standard_error"]
        elif test:
            scores = self._score(data.validation, _VALIDATION)
            outcome.kept_score, outcome.val_error = scores[data.metric], scores["standard_error"]
            if not self.recipe.refit:
                outcome.selection_score = scores[data.metric] - METRICS[data.metric].sign * self.monitor.optimism()
            assert self.predictions is not None
            self.thresholds = thresholds.choose(data, self.predictions)
            outcome.metrics |= self._score(data.test, _TEST) | self._order_sensitivity(data.test, _TEST)
        else:
            scores = self._score(data.validation, _VALIDATION)
            outcome.metrics |= scores | self._order_sensitivity(data.validation, _VALIDATION)
            outcome.val_score = scores[data.metric]
        outcome.state = "complete"

    def _score(self, examples: np.ndarray, stream: int) -> Scores:
        """Predict for the examples, keep those predictions, and score them."""
        data, targets = self.data, self.data.targets[examples]
        self.predictions = self.evaluator.predict(examples, self.mc_samples, self._rng(stream))
        _require_finite(self.predictions, "prediction")
        scored = data.as_scored(self.predictions)
        scores = metrics.scores(data.kind, scored, targets, data.metric, self.thresholds)
        error = metrics.standard_error(data.metric, data.kind, scored, targets)
        return scores | {"standard_error": error, "examples": len(examples)}

    def _order_sensitivity(self, examples: np.ndarray, stream: int) -> Scores:
        """Where training samples the sets, as many fewer examples are probed."""
        share = self._epoch_evaluator.sampler.k / max(self.evaluator.sampler.k, 1)
        probed = max(LEAST_PROBED, round(share * PROBED_EXAMPLES))
        rng = self._rng(stream, 1)
        return self.evaluator.order_sensitivity(examples, self.mc_samples, rng, self.thresholds, probed)

    def arrays(self, inspected: bool = False) -> Arrays:
        """Of a complete training: its last predictions, and the network with all that it takes to run it."""
        assert self.predictions is not None
        network = {
            "shape": as_array(asdict(self.shape)),
            **prefixed("weights", _to_arrays(self.model.state_dict())),
            **prefixed("preprocessing", self.task.preprocessing.arrays()),
            **({} if self.thresholds is None else {"thresholds": self.thresholds}),
        }
        random = self.recipe.model.is_random(self.data.sets, self.recipe.params)
        shown = inspect(self.evaluator, random, self._rng(_INSPECTION)) if inspected else {}
        return {"predictions": self.predictions, **prefixed("network", network), **shown}

    def checkpoint(self) -> Arrays:
        """All that the next epoch depends on. Its learning rates and random numbers follow from its number."""
        progress = [asdict(self.outcome), *vars(self.monitor).values()]
        tensors = {"weights": self.model.state_dict(), "best": self._best_weights, "optimiser": self._optimiser}
        parts = (prefixed(name, _to_arrays(part)) for name, part in tensors.items())
        return {"progress": as_array(progress), **{name: array for part in parts for name, array in part.items()}}

    def restore(self, checkpoint: Arrays) -> None:
        def tensors(part: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array, device=self.device) for name, array in under(part, checkpoint).items()}

        outcome, *monitor = from_array(checkpoint["progress"])
        self.outcome, self.monitor, self._best_weights = Outcome(**outcome), Monitor(*monitor), tensors("best")
        if self.outcome.state == "complete":  # a finished trial, which is now a run of its own
            sizes = {name: self.outcome.metrics[name] for name in ("cost", "weights")}
            kept = METRICS[self.data.metric].sign * self.monitor.best[0]
            self.outcome = Outcome(curve=self.outcome.curve, val_score=kept, metrics=sizes)
        self.model.load_state_dict(tensors("weights"))
        for name, tensor in tensors("optimiser").items():
            self._optimiser[name].copy_(tensor)


def _to_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _seed_layers(seed: int, device: torch.device) -> None:
    """For layers that draw random numbers, such as dropout."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _require_finite(values: np.ndarray | float, name: str) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(f"a {name} is not finite")
