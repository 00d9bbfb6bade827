"""What a trained network shows of itself for the report, if order can move it: many single passes."""

import numpy as np

from trainables.data import Dataset
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import fresh_keys
from trainables.storage import Arrays

PASSES = 32
EXAMPLES, ELEMENTS = 500, 200_000  # The passes cover at most this many examples, and about this many elements.


def inspect(evaluator: Evaluator, data: Dataset, rng: np.random.Generator) -> Arrays:
    """`passes` is [passes, examples, outputs], and `probed` holds the places of its examples among the test ones."""
    typical = data.sets.elements(evaluator.sampler.k)[data.test].mean()
    shared = np.random.default_rng(0).permutation(len(data.test))  # All models get the same examples.
    probed = shared[: int(np.clip(ELEMENTS / (typical + 1), 50, EXAMPLES))]
    passes = evaluator.passes(data.test[probed], fresh_keys(rng, PASSES, len(probed)))
    return {"probed": probed, "passes": passes.astype(np.float32)}
