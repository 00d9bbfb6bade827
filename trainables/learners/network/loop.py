"""Training a network an epoch at a time, and keeping the weights that do best on validation.

Under inner cross-validation there is a network for each part, which it does not train on. They advance in step, so that
one epoch is chosen for all, from every example's out-of-fold prediction. The model is their average.
"""

import math
import time
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from trainables.data import truncation
from trainables.data.preprocessing import Prepared
from trainables.learners.network.committee import as_one
from trainables.learners.network.cost import cost_per_pass
from trainables.learners.network.evaluation import PROBED_EXAMPLES, Evaluator
from trainables.learners.network.inspection import inspect
from trainables.learners.network.monitor import Monitor, monitoring
from trainables.learners.network.permutation import Sampler
from trainables.learners.network.trainer import Trainer
from trainables.learners.training import Outcome, Recipe, Stage, Training, require_finite
from trainables.models import Shape
from trainables.models.layers import allow_triton
from trainables.storage import Arrays, as_array, from_array, prefixed, under
from trainables.targets.metrics import METRICS, Scores

LEAST_PROBED = 16  # Order sensitivity is measured on at least this many examples, however large the sets are.
CHECKED_VALUES = 2**22  # Where order cannot matter, that is checked on examples with about this many reals in all.
# Each use of random numbers has a stream of its own. The numbers decide the recorded results, so they must stay.
_STREAMS = {"order": 0, "monitor": 1, "validation": 2, "test": 3, "layers": 4, "inspection": 5}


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
        params, count = recipe.params, max(recipe.parts, default=0) + 1
        self.device_type = device.type
        torch.backends.cudnn.allow_tf32 = False  # An exported model predicts on a CPU, and must give what was tested.
        self.device, self.is_random, self.mc_samples = device, is_random, params["mc_samples"]
        sampler = Sampler(
            self.data.sets, truncation(params["truncate_k"]), device, static=recipe.cuda_graph and device.type == "cuda"
        )
        self.shape = shape_of(task, sampler.k)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            networks = [build(self.shape, **recipe.model_params) for _ in range(count)]
            # A lazy layer makes its weights in its first pass, so every network takes one here.
            costs = [cost_per_pass(network, self.shape) for network in networks]
        cost = count * self.mc_samples * costs[0]
        self.model = as_one(networks).to(device)
        allow_triton(self.model, recipe.cuda_graph)
        weights = sum(parameter.numel() for parameter in self.model.parameters())

        self._sampler = sampler
        self._train_sampler = sampler.for_training(truncation(params.get("train_k", "all")))
        examples_of_each = (
            [self.validation[(self.parts >= 0) & (self.parts != part)] for part in range(count)]
            if recipe.parts
            else [self.examples]
        )
        self.trainer = Trainer(networks, self._train_sampler, task, examples_of_each, recipe)
        self.evaluator = Evaluator(self.model, sampler, self.target, self.scale)

        self._monitored, self._monitor_samples = monitoring(self.validation, len(self.data.train), self.mc_samples)
        self.monitor = Monitor(by_loss=bool(recipe.parts))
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
        """Return the mean loss."""
        return self.trainer.train_epoch(epoch, self._rng("order", epoch))

    def is_trained(self) -> bool:
        epochs = len(self.outcome.curve)
        waited = 0 if self.recipe.refit else epochs - self.monitor.progressed
        return epochs == self.recipe.epochs or waited >= (self.recipe.patience or math.inf) or self._is_solved()

    def restore_best(self) -> None:
        self.model.load_state_dict(self._best_weights)

    def optimism(self) -> float:
        return self.monitor.optimism()

    def predict(self, stage: Stage) -> np.ndarray:
        if stage == "test":
            return self.evaluator.predict(self.data.test, self.mc_samples, self._rng(stage))
        return self._predict_unseen(np.arange(len(self.validation)), self._sampler, self.mc_samples, self._rng(stage))

    def order_sensitivity(self, stage: Stage) -> Scores:
        """Where training sees only a share of each set, only that share of the usual examples is probed."""
        share, examples = self._train_sampler.k / max(self._sampler.k, 1), self.examples_of(stage)
        probed = max(LEAST_PROBED, round(share * PROBED_EXAMPLES / len(self.trainer.models)))
        if not self.is_random:
            values = self.data.sets.elements()[examples].mean() * self.shape.reals * len(self.trainer.models)
            probed = min(probed, max(2, int(CHECKED_VALUES / max(values, 1))))
        variance, rng = self.target.variance(self.data.targets[examples]), self._rng(stage, 1)
        chosen = rng.permutation(examples)[:probed]
        return self._calibrated().order_sensitivity(chosen, variance, self.mc_samples, rng, self.thresholds)

    def model_arrays(self) -> Arrays:
        settings = {"shape": as_array(asdict(self.shape)), "model_params": as_array(self.recipe.model_params)}
        return (
            settings
            | {"networks": np.array(len(self.trainer.models))}
            | prefixed("weights", _to_arrays(self.model.state_dict()))
        )

    def inspection(self) -> Arrays:
        return inspect(self._calibrated(), self.data, self._rng("inspection")) if self.is_random else {}

    def checkpoint(self) -> Arrays:
        """An epoch's learning rates and random numbers follow from its number, so they are not saved."""
        arrays = {"progress": as_array([asdict(self.outcome), *vars(self.monitor).values()])}
        optimizer = self.trainer.step.optimizer
        tensors = {"weights": self.model.state_dict(), "best": self._best_weights, "optimiser": optimizer.state}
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
            self.trainer.step.optimizer.state[name].copy_(tensor)

    def _calibrated(self) -> Evaluator:
        """Return the network as it is tested and exported."""
        return Evaluator(self.model, self._sampler, self.target, self.scale, self.calibration)

    def _is_solved(self) -> bool:
        """`patience: null` asks for all epochs. With inner parts the loss decides, and that can still fall."""
        if not self.recipe.patience or self.recipe.parts:
            return False
        return self.target.is_solved(self.monitor.best[0], self.data.targets[self.validation[self._monitored]])

    def _rng(self, stream: str, *more: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, _STREAMS[stream], *more])

    def _predict_unseen(
        self, places: np.ndarray, sampler: Sampler, passes: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Predict for these places in `self.validation`, each with the networks that did not train on it."""
        parts = self.parts[places] if self.recipe.parts else np.full(len(places), -1)
        predictions = np.zeros((len(places), self.target.outputs))
        for part in np.unique(parts):
            evaluator = Evaluator(
                self.model if part < 0 else self.trainer.models[part], sampler, self.target, self.scale
            )
            predictions[parts == part] = evaluator.predict(self.validation[places[parts == part]], passes, rng)
        return predictions

    def _validate(self) -> Scores:
        """Where training samples the sets, so does this. Whole sets would cost more than the epoch."""
        predictions = self._predict_unseen(
            self._monitored, self._train_sampler, self._monitor_samples, self._rng("monitor")
        )
        require_finite(predictions, "prediction")
        epoch, examples = len(self.outcome.curve) + 1, self.validation[self._monitored]
        scores, improved = self.monitor.observe(self.task, epoch, examples, predictions)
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
