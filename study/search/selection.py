"""Which trial wins a search. Only validation data decides."""

from collections.abc import Iterable

from study.record.runs import Run, kept_epoch, merit, signed_score
from trainables.targets.metrics import METRICS

NEGLIGIBLE_SCORE = 0.01  # of a share or a correlation
NEGLIGIBLE_LOSS = 0.02  # relative to a loss
FIRST_TRIALS_CREDIT = 0.5  # This many standard errors of a loss are about one of the difference between two trials.


def negligible(metric: str, score: float) -> float:
    """Return the difference from this score that is too small to matter."""
    return NEGLIGIBLE_LOSS * abs(score) if METRICS[metric].scale == "loss" else NEGLIGIBLE_SCORE


def winner(trials: Iterable[Run], metric: str) -> Run | None:
    """Return the best complete trial, or a cheaper one that is shown to give up next to nothing.

    A pruned trial wins only if none is complete. Of equal scores, the one with the least validation loss is the best.
    """
    scored = [run for run in trials if run.outcome.state in ("complete", "pruned")]
    scored = [run for run in scored if run.outcome.state == "complete"] or scored
    if not scored:
        return None
    if scored[0].outcome.selection_loss is not None:
        return _by_loss(scored, metric)
    top = max(signed_score(run, metric) for run in scored)
    best = min(
        (run for run in scored if signed_score(run, metric) == top),
        key=lambda run: (_kept_loss(run, metric), run.outcome.metrics["cost"]),
    )
    error, examples = (best.outcome.metrics.get(name, 0) for name in ("standard_error", "examples"))
    # A perfect score has no standard error, but by the rule of three its error rate may be as high as 3 / n.
    doubt = error if METRICS[metric].scale == "loss" else max(error, 3 / max(examples, 1))
    # A cheaper trial may trail by so little that it is still negligible after allowing for that doubt.
    allowance = min(error, negligible(metric, top) - doubt)
    return min(
        (run for run in scored if run is best or top - signed_score(run, metric) <= allowance),
        key=lambda run: (run.outcome.metrics["cost"], run is not best, -signed_score(run, metric)),
    )


def _by_loss(trials: list[Run], metric: str) -> Run:
    """Under inner cross-validation the out-of-fold loss decides.

    The first trial has sound settings, while the best of the others is partly the luckiest. So the first wins unless
    it is beaten by a margin.
    """
    best, first = max(trials, key=lambda run: merit(run, metric)), trials[0]
    margin = FIRST_TRIALS_CREDIT * first.outcome.loss_error if first.trial == 0 else 0
    return best if merit(best, metric) > merit(first, metric) + margin else first


def last_sound_epoch(run: Run, metric: str) -> int:
    """Return the last epoch after which a trial's validation score was within a standard error of its best."""
    scores = [METRICS[metric].sign * epoch[f"val_{metric}"] for epoch in run.outcome.curve]
    enough = max(scores) - run.outcome.metrics.get("standard_error", 0)
    return max(epoch for epoch, score in enumerate(scores, 1) if score >= enough)


def _kept_loss(run: Run, metric: str) -> float:
    """Return the validation loss of the epoch whose weights the trial kept."""
    return run.outcome.curve[kept_epoch(run, metric, by_loss=False)]["val_loss"]
