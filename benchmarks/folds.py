"""An epoch of five inner folds that share a step, against the same networks one by one. It needs STUDY_DATA."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.good_model import planned
from benchmarks.steps import race
from trainables.data.preprocessing import prepare
from trainables.learners import LEARNERS
from trainables.learners.network.trainer import Trainer
from trainables.learners.training import Recipe
from trainables.runtime import configure_process

PARAMS = {"batch_size": 16, "truncate_k": "all", "mc_samples": 1, "learning_rate": 1e-3, "optimizer": "soap"}


def gain(task, model):
    parts = tuple(np.arange(len(task.data.train) + len(task.data.validation)) % 5)
    recipe, rng = Recipe(PARAMS, {"hidden_size": 24}, 100, None, 0, parts), np.random.default_rng(0)
    together, other = (LEARNERS[model].start(task, recipe).trainer for _ in range(2))
    networks = zip(other.models, other.examples, strict=True)
    apart = [Trainer([network], other.step.sampler, task, [own], recipe) for network, own in networks]
    shared, separate = race(
        [lambda: together.train_epoch(10, rng), lambda: [trainer.train_epoch(10, rng) for trainer in apart]], 5
    )
    return separate / shared


def main():
    configure_process()
    for name in ("elephant", "lung"):
        with tempfile.TemporaryDirectory() as scratch:
            task = prepare(planned(name, Path(scratch), {}).datasets["t"])
        print(name, *(f"{model} {gain(task, model):.2f}x" for model in ("mi_cnn", "hats")), flush=True)


if __name__ == "__main__":
    main()
