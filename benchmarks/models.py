"""A training step and a pass of inference of every model, on small and large sets, relative to HATS."""

import numpy as np

from benchmarks.steps import race, task_of, training_of
from trainables.learners import LEARNERS
from trainables.runtime import configure_process

HIDDEN = 32
INPUTS = {"4 x 10": 4, "4 x 1..40": 2, "1 x 5, 166 reals": 8, "10 x 64 points": 1, "10 x 2,000 points": 1}  # steps
CHEAPEST = {"pooling": "extremes", "deviation": "none", "pairs": False}
VARIANTS = {
    **{name: (name, {}) for name, learner in LEARNERS.items() if learner.family == "network"},
    "hats, gru": ("hats", {"cell": "gru"}),
    "janossy, arity 3": ("janossy", {"arity": 3}),
    "symmetric, extremes alone": ("symmetric", CHEAPEST),
}


def main():
    configure_process()
    cells, rng = {variant: [] for variant in VARIANTS}, np.random.default_rng(0)
    for name, steps in INPUTS.items():
        task, work = task_of(name, steps), []
        for model, params in VARIANTS.values():
            training = training_of(task, model, HIDDEN, name, **params)
            work.append(lambda t=training: t.train_epoch(10))
            work.append(lambda t=training: t.evaluator.predict(t.data.train, 1, rng))
        times = dict(zip(VARIANTS, np.reshape(race(work, 3), (-1, 2)) / steps, strict=True))
        for variant, seconds in times.items():
            cells[variant].append("{:.2f} / {:.2f}".format(*seconds / times["hats"]))
        cells["hats"][-1] = "{:.1f} / {:.1f} ms".format(*times["hats"] * 1e3)
    print(f"| step / inference | {' | '.join(INPUTS)} |\n|---|{'--:|' * len(INPUTS)}")
    for variant, row in cells.items():
        print(f"| {variant} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
