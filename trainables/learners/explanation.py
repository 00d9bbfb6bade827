"""What each element contributes to a prediction. It needs nothing of a model but its predictions.

An element's contribution is what the model predicts for that element by itself, less what it predicts for an average
element of the same example. Leaving an element out would show nothing wherever another element says the same.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trainables.data import Sets
from trainables.data.preprocessing import UNSEEN
from trainables.learners.protocol import Fitted
from trainables.targets import Target

CHUNK_VALUES, MOST_AT_ONCE = 2**21, 2**14  # This many values, and this many elements, are explained at once.


class Explained(NamedTuple):
    model: Fitted
    sets: Sets  # as the model takes them
    # These mask the columns that describe a whole example, such as a patient's age. An average element keeps them.
    shared_tokens: np.ndarray
    shared_reals: np.ndarray

    def predict(self, rows: np.ndarray, averaged: np.ndarray) -> np.ndarray:
        """Predict for each of `rows` alone, and then for an average element in place of each of `averaged`."""
        both = np.concatenate([rows, averaged])
        tokens, reals, ones = self.sets.tokens[both], self.sets.reals[both], np.ones(len(both), np.int64)
        tokens[len(rows) :, ~self.shared_tokens] = UNSEEN
        reals[len(rows) :, ~self.shared_reals] = 0  # They are standardised.
        return self.model.predict(Sets.of(ones, ones, tokens, reals, ordered=self.sets.ordered))[0]


def contributions(
    models: Sequence[Explained],
    target: Target,
    rows: np.ndarray,
    answers: np.ndarray,
    owners: np.ndarray,
    advance: Callable[[int], object] = lambda count: None,
) -> np.ndarray:
    """Return [rows, targets] for these rows of the sets' tokens and reals. The models' predictions are averaged.

    `answers` are those for whole examples, and `owners` has each row's place among them.
    """
    found, step = [], int(np.clip(CHUNK_VALUES // max(models[0].sets.reals.shape[1], 1), 1, MOST_AT_ONCE))
    for start in range(0, len(rows), step):
        chunk, own = rows[start : start + step], owners[start : start + step]
        examples, firsts, places = np.unique(own, return_index=True, return_inverse=True)
        predictions = np.mean([model.predict(chunk, chunk[firsts]) for model in models], 0)
        values = target.to_explain(predictions, answers[np.concatenate([own, examples])])
        found.append(values[: len(chunk)] - values[len(chunk) :][places])
        advance(len(chunk))
    return np.vstack(found)
