"""Intervals and paired tests that count both sources of chance: the test examples, and the training seeds."""

import math
from collections.abc import Iterable

import numpy as np

LEVEL = 0.05
Source = tuple[float, float]  # of chance in a mean: its standard error, and the size of the sample behind it


def margin(sources: Iterable[Source]) -> float:
    """Half the width of a mean's 95% interval."""
    from scipy.special import stdtrit  # slow to import, so not before the first trial

    error, freedom = _combined(sources)
    return float(stdtrit(freedom, 1 - LEVEL / 2)) * error


def interval(values: np.ndarray) -> float:
    """The margin of the mean of [seeds, examples] values."""
    return margin(_sources(values.mean(0), values.mean(1)))


def p_value(a: np.ndarray, b: np.ndarray) -> float:
    """Two-sided, that two models score the same. Each is [seeds, examples], on the same examples."""
    from scipy.special import stdtr

    differences = a.mean(0) - b.mean(0)
    error, freedom = _combined(_sources(differences, a.mean(1), b.mean(1)))
    lead = abs(differences.mean())
    return float(2 * stdtr(freedom, -lead / error)) if error else float(lead < 1e-12)


def _sources(*samples: np.ndarray) -> list[Source]:
    return [(sample.std(ddof=1) / math.sqrt(len(sample)), len(sample)) for sample in samples if len(sample) > 1]


def _combined(sources: Iterable[Source]) -> tuple[float, float]:
    """The standard error of their sum, and its degrees of freedom (Welch and Satterthwaite)."""
    parts = [(error**2, size - 1) for error, size in sources if size > 1]
    variance = sum(part for part, _ in parts)
    if variance < 1e-24:
        return 0.0, 1.0
    return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)
