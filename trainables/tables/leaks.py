"""Finding a column that gives the target away: one whose value in any single row all but decides it."""

import numpy as np

CLOSE = 0.01  # of the disagreement that chance would leave between neighbours
LEAST_CHANCE = 8  # disagreements that chance must predict, so that few examples prove nothing


def gives_away(values: np.ndarray, categorical: bool, targets: np.ndarray, classes: bool) -> bool:
    """From one value per example, in random order: whether examples of like value have like targets."""
    order = values.argsort(kind="stable")
    values, ranks = values[order], np.unique(targets, return_inverse=True)[1][order]
    compared = values[1:] == values[:-1] if categorical else np.ones(len(values) - 1, bool)
    if compared.mean() < 0.5:
        return False
    shares = np.bincount(ranks) / len(ranks)
    chance = compared.sum() * (1 - np.square(shares).sum())
    if classes or len(shares) < 20:
        boundaries = 0 if categorical else len(shares) - 1 + np.isnan(values).any()
        return (
            chance - boundaries >= LEAST_CHANCE
            and np.count_nonzero(np.diff(ranks)[compared]) - boundaries <= CLOSE * chance
        )
    return np.square(np.diff(ranks)[compared]).mean() <= max(1, CLOSE**2 * 2 * ranks.var())
