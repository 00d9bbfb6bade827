"""Harrell's concordance index, with each example's influence on it, in O(n log^2 n)."""

import numpy as np


def c_index(predictions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` are signed times, as in `survival`. Without any pair to compare, the index is one half.

    A pair can be compared if one has its event before the other's time, or at the time at which the other is censored.
    It is concordant if that one has the higher risk. Equal risks count one half.
    """
    events, risks = values > 0, np.unique(predictions[:, 0], return_inverse=True)[1]
    times = 2 * np.unique(np.abs(values), return_inverse=True)[1] + ~events
    as_earlier = _later_with_lower_risk(times, risks, np.ones_like(events)) * events
    as_later = _later_with_lower_risk(times.max() - times, risks.max() - risks, events)
    concordant, pairs = as_earlier + as_later
    if not pairs.any():
        return np.full(len(values), 0.5)
    index = concordant.sum() / pairs.sum()
    return index + 2 * (concordant - index * pairs) / pairs.mean()


def has_comparable_pair(values: np.ndarray) -> bool:
    """Whether the first event has an example to be compared with."""
    first = values[values > 0].min(initial=np.inf)
    return bool(((values > first) | (-values >= first)).any())


def _later_with_lower_risk(times: np.ndarray, risks: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return [2, examples]: how many later `counted` examples have a lower risk (a tie is half), and how many exist.

    Two different times have one highest bit in which they differ, so each pair is met at exactly one bit.
    """
    found, span = np.zeros((2, len(times))), risks.max() + 1
    for bit in range(int(times.max()).bit_length()):
        block, is_later = (times >> (bit + 1)) * span, ((times >> bit) & 1) == 1
        later, block, own = np.sort((block + risks)[is_later & counted]), block[~is_later], risks[~is_later]
        start, below, up_to, end = (later.searchsorted(block + edge) for edge in (0, own, own + 1, span))
        found[:, ~is_later] += [(below + up_to) / 2 - start, end - start]
    return found
