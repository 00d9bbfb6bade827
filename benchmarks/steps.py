"""Training steps and Monte Carlo inference on one thread, against plain PyTorch with the same tuned allocator."""

import argparse
import statistics
import time

import numpy as np
import torch

from benchmarks.plain import Plain
from trainables.data import Dataset, Sets, offsets_of
from trainables.data.preprocessing import prepare
from trainables.learners import LEARNERS
from trainables.learners.network.loop import NetworkTraining
from trainables.learners.training import Recipe
from trainables.runtime import configure_process

INPUTS = {  # batch, member sets, least and most elements in each, reals (or else a digit)
    "4 x 10": (128, 4, 10, 10, 0),
    "4 x 40": (128, 4, 40, 40, 0),
    "4 x 1..40": (128, 4, 1, 40, 0),
    "4 x 10, 11 reals": (128, 4, 10, 10, 11),
    "1 x 5, 166 reals": (32, 1, 5, 5, 166),
    "10 x 64 points": (32, 10, 64, 64, 3),
    "10 x 2,000 points": (8, 10, 2000, 2000, 3),
}
HEADLINES = [
    *(("hats", 20, name) for name in ("4 x 10", "4 x 40", "4 x 1..40", "4 x 10, 11 reals")),
    *(("hats", hidden, "4 x 10") for hidden in (16, 25, 32, 57, 128)),
]
SWEEP = [
    (model, hidden, name)
    for model in ("hats", "h_lstm", "j_lstm")
    for name in ("4 x 10", "1 x 5, 166 reals", "10 x 2,000 points")
    for hidden in (8, 37, 128)
]


def task_of(name, steps):
    batch, members, least, most, reals = INPUTS[name]
    rng, examples = np.random.default_rng(0), np.arange(batch * steps)
    offsets = offsets_of(rng.integers(least, most + 1, len(examples) * members))
    tokens, values = rng.integers(10, size=(offsets[-1], int(not reals))), rng.normal(size=(offsets[-1], reals))
    sets = Sets(tokens, values, offsets, np.arange(len(offsets) - 1), np.arange(len(examples) + 1) * members)
    return prepare(Dataset(sets, rng.normal(size=len(examples)), "real", "mae", examples, examples, examples))


def training_of(task, model, hidden, name, device="cpu", cuda_graph=False, **model_params):
    params = {"batch_size": INPUTS[name][0], "truncate_k": "all", "mc_samples": 1, "learning_rate": 1e-3}
    recipe = Recipe(params, {"hidden_size": hidden, **model_params}, 100, None, seed=0, cuda_graph=cuda_graph)
    return NetworkTraining(LEARNERS[model].build, True, task, recipe, torch.device(device))


def race(contestants, seconds):
    """Median seconds of each, taking turns so that a busy machine slows all alike. The first round warms up."""
    rounds, deadline = [], time.perf_counter() + seconds
    while len(rounds) < 3 or time.perf_counter() < deadline:
        rounds.append([])
        for contestant in contestants:
            started = time.perf_counter()
            contestant()
            rounds[-1].append(time.perf_counter() - started)
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def row(what, model, hidden, name, ours, plain):
    print(
        f"| {what} | {model} | {hidden} | {name} | {ours * 1e3:.2f} | {plain * 1e3:.2f} | {plain / ours:.2f}x |",
        flush=True,
    )


def compare(model, hidden, name, seconds, inference=False):
    steps = 1 if "points" in name else 8
    task = task_of(name, steps)
    ours, plain = training_of(task, model, hidden, name), Plain(model, hidden, task)
    examples, optimizer = torch.tensor(task.data.train), torch.optim.Adam(plain.parameters(), fused=True)
    times = race(
        [lambda: ours.train_epoch(10), lambda: plain.train_epoch(optimizer, examples, INPUTS[name][0])], seconds
    )
    row("step", model, hidden, name, *(t / steps for t in times))
    if inference:
        few, rng = examples[:128], np.random.default_rng(0)
        sizes = [lambda size=size: plain.predict(few, 20, size) for size in (128, 512, 2560)]
        first, *others = race([lambda: ours.evaluator.predict(few.numpy(), 20, rng), *sizes], seconds)
        row("20 passes", model, hidden, name, first, min(others))


def main(sweep, seconds=3.0):
    configure_process()
    print("| work | model | hidden | sets | ours, ms | plain, ms | ratio |\n|---|---|--:|---|--:|--:|--:|")
    for case in HEADLINES:
        compare(*case, seconds, inference=True)
    for case in SWEEP if sweep else []:
        compare(*case, seconds / 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true", help="also every recurrent model on small and large sets")
    main(parser.parse_args().sweep)
