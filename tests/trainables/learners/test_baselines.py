from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import baseline_scores, dataset


def test_the_constant_comes_from_training_data():
    data = dataset("real")
    expected = np.abs(data.targets[data.test] - np.median(data.targets[data.train])).mean()
    assert baseline_scores(data)["constant_baseline"] == pytest.approx(expected)
    data = dataset("classes")
    data.targets[data.train], data.targets[data.test] = 0, 1
    assert baseline_scores(data)["constant_baseline"] == 0


@pytest.mark.parametrize("kind", ["integer", "real"])
def test_the_size_baseline_solves_a_task_of_sizes_and_no_other(kind):
    data = dataset(kind, examples=3000)
    unrelated, solved = (
        baseline_scores(data),
        baseline_scores(replace(data, targets=data.sets.elements() % 3 + data.sets.counts)),
    )
    assert unrelated["size_baseline"] == pytest.approx(unrelated["constant_baseline"], rel=0.1)
    assert solved["size_baseline"] == pytest.approx(float(kind == "integer"), abs=0.01)
