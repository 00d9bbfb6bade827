"""One training, an epoch at a time (HATS, Algorithm 1), keeping the weights that do best on validation."""

import math
import time
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from trainables import metrics
from trainables.cost import cost_per_pass
from trainables.data import Dataset, own_params, truncation
from trainables.evaluation import Evaluator
from trainables.files import Arrays, as_array, from_array, prefixed, under
from trainables.inspection import inspect
from trainables.metrics import METRICS, Scores
from trainables.models import Shape
from trainables.permutation import Sampler, fresh_keys
from trainables.preprocessing import Prepared
from trainables.results import Outcome, Recipe
from trainables.step import GraphedStep, Step

WARM_UP = 0.05  # the share of all steps in which the learning rate rises; it then falls to zero along a cosine
MONITORED = 2000  # validation examples that are scored after each epoch
CPU = torch.device("cpu")
_ORDER, _MONITOR, _VALIDATION, _TEST, _LAYERS, _INSPECTION = range(6)  # random streams


def monitoring(data: Dataset, mc_samples: int) -> tuple[np.ndarray, int]:
    """The validation examples that every trial scores after each epoch, and how many passes to average.

    Past the first, passes stop at half as many as the epoch itself made, so that watching stays cheap.
    """
    examples = np.random.default_rng(0).permutation(data.validation)[:MONITORED]
    return examples, min(mc_samples, max(1, len(data.train) // (2 * len(examples))))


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
        step = Step(self.model.to(device), sampler, task, params)
        self._optimiser = step.state
        self.step = GraphedStep(step) if cuda_graph and device.type == "cuda" else step
        self.evaluator = Evaluator(self.model, sampler, task)

        self._monitored, self._monitor_samples = monitoring(data, self.mc_samples)
        self._best, self._least_loss, self._progressed = (-math.inf, -math.inf), math.inf, 0
        self._best_weights: dict[str, Tensor] = {}
        self.predictions: np.ndarray | None = None
        self.outcome = Outcome(metrics={"cost": cost, "weights": weights}, seconds=time.perf_counter() - started)

    def advance(self, test: bool = False) -> None:
        """Train one epoch. After the last, score the best weights on validation data or, if `test`, on test data."""
        started, outcome = time.perf_counter(), self.outcome
        _seed_layers(int(self._rng(_LAYERS, len(outcome.curve)).integers(2**63)), self.device)
        train_loss = self.train_epoch(len(outcome.curve)).item()
        outcome.train_seconds += time.perf_counter() - started
        try:
            _require_finite(train_loss, "training loss")
            outcome.curve.append({"train_loss": train_loss, **({} if self.recipe.refit else self._monitor())})
            waited = 0 if self.recipe.refit else len(outcome.curve) - self._progressed
            if len(outcome.curve) == self.recipe.epochs or waited >= (self.recipe.patience or math.inf):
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

    def _predict(self, examples: np.ndarray, mc_samples: int, stream: int) -> np.ndarray:
        predictions = self.evaluator.predict(examples, mc_samples, self._rng(stream))
        _require_finite(predictions, "prediction")
        return predictions

    def _monitor(self) -> Scores:
        data, epoch = self.data, len(self.outcome.curve) + 1
        predictions = self._predict(self._monitored, self._monitor_samples, _MONITOR)
        targets = data.targets[self._monitored]
        scores = metrics.scores(data.kind, predictions, targets, data.metric)
        if data.kind == "classes":
            loss = -np.log(predictions[np.arange(len(targets)), targets.astype(int)].clip(min=1e-30)).mean()
        else:
            errors = np.abs(predictions[:, 0] - targets) / self.task.preprocessing.target_scale
            loss = (errors**2 if METRICS[data.metric].squared else errors).mean()
        standing = (METRICS[data.metric].sign * scores[data.metric], -loss)
        if standing > self._best:
            self._best, self._progressed, self.outcome.val_score = standing, epoch, scores[data.metric]
            self._best_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        if loss < self._least_loss:
            self._least_loss, self._progressed = loss, epoch
        return {f"val_{name}": value for name, value in {"loss": float(loss), **scores}.items()}

    def _conclude(self, test: bool) -> None:
        if not self.recipe.refit:
            self.model.load_state_dict(self._best_weights)
        data, outcome = self.data, self.outcome
        # A final run has its validation score from the epochs; scoring that split again would decide nothing.
        examples, stream = (data.test, _TEST) if test else (data.validation, _VALIDATION)
        self.predictions, targets = self._predict(examples, self.mc_samples, stream), data.targets[examples]
        scores = metrics.scores(data.kind, self.predictions, targets, data.metric)
        error = metrics.standard_error(data.metric, data.kind, self.predictions, targets)
        sensitivity = self.evaluator.order_sensitivity(examples, self.mc_samples, self._rng(stream, 1))
        outcome.metrics |= scores | sensitivity | {"standard_error": error, "examples": len(examples)}
        if not test:
            outcome.val_score = scores[data.metric]
        outcome.state = "complete"

    def arrays(self, inspected: bool = False) -> Arrays:
        """Of a complete training: its last predictions, and the network with all that it takes to run it."""
        assert self.predictions is not None
        network = {
            "shape": as_array(asdict(self.shape)),
            **prefixed("weights", _to_arrays(self.model.state_dict())),
            **prefixed("preprocessing", self.task.preprocessing.arrays()),
        }
        random = self.recipe.model.is_random(self.data.sets, self.recipe.params)
        shown = inspect(self.evaluator, random, self._rng(_INSPECTION)) if inspected else {}
        return {"predictions": self.predictions, **prefixed("network", network), **shown}

    def checkpoint(self) -> Arrays:
        """All that the next epoch depends on. Its learning rates and random numbers follow from its number."""
        progress = [asdict(self.outcome), self._best, self._least_loss, self._progressed]
        tensors = {"weights": self.model.state_dict(), "best": self._best_weights, "optimiser": self._optimiser}
        parts = (prefixed(name, _to_arrays(part)) for name, part in tensors.items())
        return {"progress": as_array(progress), **{name: array for part in parts for name, array in part.items()}}

    def restore(self, checkpoint: Arrays) -> None:
        def tensors(part: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array, device=self.device) for name, array in under(part, checkpoint).items()}

        outcome, best, self._least_loss, self._progressed = from_array(checkpoint["progress"])
        self.outcome, self._best, self._best_weights = Outcome(**outcome), tuple(best), tensors("best")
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
