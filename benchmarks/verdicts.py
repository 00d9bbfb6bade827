"""Do the verdicts keep their level, the intervals their coverage, and the tests their power? A seeded simulation.

The splits and the analysis are the product's own. Ridge regression stands in for the networks and the size baseline: it
is fitted anew in each fold, so that the folds depend on each other as real ones do, and each seed adds noise of its
own to the weights. Inputs are normal, so a fitted model's true score is an integral and needs no further sample.
"""

import argparse
import itertools
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from study.analysis import intervals, verdicts
from study.analysis.estimates import estimate
from study.analysis.predictions import Examples, Predicted, joined
from trainables.data import splits
from trainables.targets import Classes, Number
from trainables.targets.metrics import METRICS

MODELS, GROUP_SIZE, FOLDS = 3, 5, 5
NARROW, WIDE = 8, 40  # inputs; the more there are, the more the folds depend on each other
WITHIN_GROUP = 0.5  # the share of an input's variance, and of the target's, that a group has in common
TIMID = 0.02
SEED_NOISE = 0.5  # in standard errors of a weight
TARGETS = {"balanced": 0.5, "5%": 0.05, "numbers": None}  # the share of positives
DEFAULTS = [("balanced", "accuracy"), ("5%", "auroc"), ("numbers", "mae")]
OTHERS = [
    *(("balanced", "auroc"), ("balanced", "log_loss"), ("5%", "balanced_accuracy"), ("5%", "average_precision")),
    *(("5%", "log_loss"), ("numbers", "mse"), ("numbers", "correlation")),
]
POWERS = (0.5, 0.8)  # signals are sought at which the test that knows the variance has about these
STRONG = 0.9  # coverage is also measured at this signal
GRID = np.linspace(-6, 6, 241)
DENSITY = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()


@dataclass(frozen=True)
class Design:
    target: str
    metric: str
    tested: int
    split: str  # "folds" or "one", which the product deals by target; or "given", drawn without regard to it
    grouped: bool
    inputs: int
    seeds: int
    signal: float = 0.0  # the correlation of the first input with the number behind the target
    models: int = MODELS

    @property
    def kind(self):
        return "classes" if TARGETS[self.target] else "real"


def target_of(design):
    return Classes(design.metric, ("no", "yes")) if design.kind == "classes" else Number(design.metric)


def draw(design, rng):
    """Inputs, targets, units and splits. With one split, three times as many examples train as are tested."""
    count = design.tested * (1 if design.split == "folds" else 5)
    units = np.arange(count) // (GROUP_SIZE if design.grouped else 1)
    common = rng.normal(size=(units[-1] + 1, design.inputs + 2))[units]
    normal = WITHIN_GROUP**0.5 * common + (1 - WITHIN_GROUP) ** 0.5 * rng.normal(size=common.shape)
    targets = design.signal * normal[:, 0] + (1 - design.signal**2) ** 0.5 * normal[:, -1]
    if share := TARGETS[design.target]:
        targets = (targets > ndtri(1 - share)) * 1.0
    if design.split == "given":
        roles = np.where(np.arange(count) < design.tested, splits.TEST, splits.TRAIN)
        return normal[:, :-1], targets, units, (splits.given(roles, targets, units, rng),)
    if design.split == "folds":
        return normal[:, :-1], targets, units, splits.folds(targets, units, FOLDS, rng)
    return normal[:, :-1], targets, units, (splits.one_split(targets, units, rng),)


def fit(design, inputs, targets, seeds, rng):
    """Weights [seeds, inputs] and an intercept. For classes they give a logit, as in discriminant analysis."""
    centred, spread = targets - targets.mean(), targets.std()
    weights = np.linalg.solve(inputs.T @ inputs + design.inputs * np.eye(inputs.shape[1]), inputs.T @ centred)
    if seeds > 1:
        weights = weights + SEED_NOISE * spread * rng.normal(size=(seeds, len(weights))) / len(targets) ** 0.5
    if design.kind == "real":
        return np.atleast_2d(weights), np.median(targets) if design.metric == "mae" else targets.mean()
    share = (targets.sum() + 0.5) / (len(targets) + 1)
    intercept = 0.0 if design.metric == "balanced_accuracy" else np.log(share / (1 - share))
    return np.atleast_2d(weights) / (share * (1 - share)), intercept


def predict(design, inputs, weights, intercept):
    linear = weights @ inputs.T + intercept
    outputs = linear[..., None] if design.kind == "real" else np.stack([expit(-linear), expit(linear)], -1)
    return Predicted(outputs, target_of(design).answers(outputs))


def true_scores(design, weights, intercept):
    """Of each seed's model, on the whole population. Its output is intercept + length * z, with z standard normal."""
    length = np.linalg.norm(weights, axis=1) + 1e-12
    correlation = design.signal * weights[:, 0] / length
    if design.kind == "real":
        variance = 1 + length**2 - 2 * length * correlation
        z = intercept / variance**0.5
        absolute = (2 * variance / np.pi) ** 0.5 * np.exp(-(z**2) / 2) + intercept * (2 * ndtr(z) - 1)
        return {"mse": variance + intercept**2, "mae": absolute, "correlation": correlation}[design.metric]
    share, r = TARGETS[design.target], correlation[:, None]
    positive = DENSITY * ndtr((r * GRID - ndtri(1 - share)) / (1 - r**2) ** 0.5)
    negative, logits = DENSITY - positive, intercept + length[:, None] * GRID
    said = np.clip(logits / (length[:, None] * (GRID[1] - GRID[0])) + 0.5, 0, 1)  # the part of a cell above zero
    hits, rejections = (positive * said).sum(1), (negative * (1 - said)).sum(1)
    positives_above, negatives_above = (p[:, ::-1].cumsum(1)[:, ::-1] - p / 2 for p in (positive, negative))
    return {
        "accuracy": hits + rejections,
        "balanced_accuracy": (hits / share + rejections / (1 - share)) / 2,
        "auroc": (negative * positives_above).sum(1) / (share * (1 - share)),
        "average_precision": (positive * positives_above / (positives_above + negatives_above)).sum(1) / share,
        "log_loss": (positive * np.logaddexp(0, -logits) + negative * np.logaddexp(0, logits)).sum(1),
    }[design.metric]


def study(design, rng):
    """One made-up study: its examples, and the predictions and true score of each baseline and model."""
    inputs, targets, units, parts = draw(design, rng)
    test, sizes = np.concatenate([part.test for part in parts]), [len(part.test) for part in parts]
    examples = Examples(
        *(target_of(design), targets[test], np.arange(len(parts)).repeat(sizes)),
        units=np.unique(units[test], return_inverse=True)[1],
    )
    # Every model sees the telling input, and half of the others. The last input is the set size, which tells nothing.
    others = np.arange(1, design.inputs)
    seen = [[0, *rng.permutation(others)[: design.inputs // 2]] for _ in range(design.models)]
    folds = []
    for part in parts:

        def fitted(columns, rows, seeds):
            weights, intercept = fit(design, inputs[np.ix_(rows, columns)], targets[rows], seeds, rng)
            full = np.zeros((len(weights), design.inputs + 1))
            full[:, columns] = weights
            return full, intercept

        def on_validation(model, rows=part.validation):
            outputs = predict(design, inputs[rows], *model).outputs[0]
            return METRICS[design.metric].sign * target_of(design).score(outputs, targets[rows])

        by_size = fitted([design.inputs], part.train, 1)
        constant = (0 * by_size[0], by_size[1])
        rows = np.concatenate(part[:2]) if design.split == "folds" else part.train
        models = [constant, max(constant, by_size, key=on_validation), *(fitted(c, rows, design.seeds) for c in seen)]
        if design.models > 1:  # the last is all but a constant, as a network is that found nothing to learn
            models[-1] = (TIMID * models[-1][0], models[-1][1] + rng.normal() / len(rows) ** 0.5)
        folds.append([(predict(design, inputs[part.test], *m), true_scores(design, *m).mean()) for m in models])
    each = [list(zip(*model, strict=True)) for model in zip(*folds, strict=True)]
    return examples, [(joined(list(predicted)), examples.shares @ truths) for predicted, truths in each]


class Studies(NamedTuple):
    """An entry for each study that can have a verdict. All but the first are of its first model."""

    any_learned: np.ndarray
    learned: np.ndarray
    covered: np.ndarray
    leads: np.ndarray  # [studies, baselines], with higher being better
    errors: np.ndarray  # of those leads


def repeat(design, repetitions):
    rng, rows = np.random.default_rng([design.tested, design.seeds, round(1000 * design.signal)]), []
    sign = METRICS[design.metric].sign
    for _ in range(repetitions):
        examples, fitted = study(design, rng)
        if verdicts.shortage(examples):
            continue
        constant, size, *models = (estimate(examples, predicted) for predicted, _ in fitted)
        learned = [verdicts.judge(examples, model, constant, size, MODELS).verdict == "learned" for model in models]
        (_, low, high), truths = intervals.of_score(examples, models[0]), np.array([truth for _, truth in fitted])
        leads = sign * (models[0].score - np.array([constant.score, size.score]))
        errors = leads - sign * (truths[2] - truths[:2])
        rows.append((any(learned), learned[0], low <= truths[2] <= high, leads, errors))
    return Studies(*(np.array([row[i] for row in rows]) for i in range(len(Studies._fields))))


def known_variance_power(studies, *known):
    """Of the z-test at our level and with our correction, which knows each lead's true variance and any bias in it.

    It takes the largest variance among `studies` and `known`. To keep its level, those must include pure noise.
    """
    spread = np.max([each.errors.std(0) for each in (studies, *known)], axis=0)
    z = ((studies.leads - studies.errors.mean(0).clip(min=0)) / spread).min(1)
    return np.mean(z > ndtri(1 - intervals.LEVEL / MODELS / 2))


def signal_for(design, power):
    """By bisection, on studies of their own."""
    low, high = 0.0, 0.98
    for _ in range(7):
        tried = replace(design, signal=(low + high) / 2, models=1)
        studies = repeat(tried, 60)
        weak = len(studies.leads) < 2 or known_variance_power(studies) < power
        low, high = (tried.signal, high) if weak else (low, tried.signal)
    return (low + high) / 2 + 0.001


def measure(design, repetitions):
    """The design's cells in the table."""
    noise = repeat(design, repetitions)
    given = len(noise.learned)
    if given < repetitions / 2:  # too few for a share among them
        return [f"{given / repetitions:.0%}", f"{noise.any_learned.sum() / repetitions:.1%} of all", "", ""]
    signals = [signal_for(design, power) for power in POWERS] if design.tested >= 200 else [0.5]
    *weak, strong = (repeat(replace(design, signal=signal, models=1), repetitions) for signal in (*signals, STRONG))
    powers = [
        f"{each.learned.mean():.0%} / {known_variance_power(each, noise):.0%} / {known_variance_power(each):.0%}"
        for each in weak
    ]
    coverage = ", ".join(f"{each.covered.mean():.1%}" for each in (noise, *weak, strong))
    shown = ", ".join(powers) if design.tested >= 200 else ""
    return [f"{given / repetitions:.0%}", f"{noise.any_learned.mean():.1%}", coverage, shown]


def designs(targets):
    """Every combination of the rest, with the number of seeds going round from 2 to 5."""
    layouts = [("one", NARROW), ("given", NARROW), ("folds", NARROW), ("folds", WIDE)]
    combinations = enumerate(itertools.product(targets, (40, 200, 2000), layouts, (False, True)))
    return [
        Design(*target, tested, split, grouped, inputs, seeds=2 + (i + i // 8) % 4)
        for i, (target, tested, (split, inputs), grouped) in combinations
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=1000)
    parser.add_argument("--others", action="store_true", help="the metrics that are no default for these targets")
    parser.add_argument("--only", default="", help="a metric")
    parser.add_argument("--most", type=int, default=2000, help="the most tested examples")
    arguments = parser.parse_args()
    chosen = [d for d in designs(OTHERS if arguments.others else DEFAULTS) if arguments.only in ("", d.metric)]
    chosen = [design for design in chosen if design.tested <= arguments.most]
    print("Coverage is at rising signals, from none. Power is ours / a test's that knows the true variance and keeps")
    print("its level / a test's that knows only the variance at that signal, which may be less than noise has.\n")
    print("| target | metric | tested | split | groups | seeds | verdicts | noise learned | coverage | power |")
    print("|---|---|--:|---|---|--:|--:|--:|---|---|")
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(measure, repetitions=arguments.repetitions), chosen)
        for design, measured in zip(chosen, results, strict=True):
            split = f"folds, {design.inputs} inputs" if design.split == "folds" else design.split
            cells = [
                design.target,
                design.metric,
                design.tested,
                split,
                "yes" if design.grouped else "no",
                design.seeds,
            ]
            print(f"| {' | '.join(map(str, [*cells, *measured]))} |", flush=True)


if __name__ == "__main__":
    main()
