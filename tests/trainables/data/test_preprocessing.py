import numpy as np

from tests.helpers import dataset
from trainables.data.preprocessing import UNSEEN, prepare


def test_scaling_and_vocabularies_are_fitted_on_training_data():
    data = dataset()
    rows = data.sets.elements()[data.train].sum()
    data.sets.tokens[-1], data.sets.reals[rows:] = 77, 1000
    data.sets.reals[:rows, 1] = 0.1
    sets = prepare(data).data.sets
    np.testing.assert_allclose([sets.reals[:rows].mean(0), sets.reals[:rows].std(0)], [[0, 0], [1, 0]], atol=1e-6)
    assert (sets.tokens[:, 0] == UNSEEN).nonzero()[0].tolist() == [len(sets.tokens) - 1]
