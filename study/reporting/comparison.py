"""Intervals and paired tests that count both sources of chance: the test examples, and the training seeds."""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05


def interval(values: np.ndarray) -> float:
    """Half the width of the 95% interval of the mean of [seeds, examples] values."""
    error, freedom = _error([values.mean(0), values.mean(1)])
    return float(stdtrit(freedom, 1 - LEVEL / 2)) * error


def p_value(a: np.ndarray, b: np.ndarray) -> float:
    """Two-sided, that two models score the same. Each is [seeds, examples], on the same examples."""
    differences = a.mean(0) - b.mean(0)
    error, freedom = _error([differences, a.mean(1), b.mean(1)])
    lead = abs(differences.mean())
    return float(2 * stdtr(freedom, -lead / error)) if error else float(lead < 1e-12)


def _error(samples: list[np.ndarray]) -> tuple[float, float]:
    """The standard error of a sum of the samples' means, and its degrees of freedom (Welch and Satterthwaite)."""
    parts = [(sample.var(ddof=1) / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]
    variance = sum(part for part, _ in parts)
    if variance < 1e-24:
        return 0.0, 1.0
    return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)
