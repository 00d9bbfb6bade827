from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from tests.helpers import CPU, nested, requests, sets_of
from trainables.learners.network.permutation import Sampler

SIZES = st.lists(st.lists(st.integers(0, 12), max_size=5), max_size=5).map(lambda sizes: [*sizes, [1]])


@given(sizes=SIZES, k=st.none() | st.integers(1, 13), seed=st.integers(0, 99))
def test_a_batch_holds_k_distinct_elements_of_each_member_set(sizes, k, seed):
    sets = sets_of(sizes)
    owners = dict(zip(sets.reals[:, 0].tolist(), sets.members.repeat(sets.sizes), strict=True))
    for number, example in enumerate(nested(Sampler(sets, k, CPU).draw(requests(np.arange(len(sizes)), seed)))):
        members = sets.members[sets.example_offsets[number] : sets.example_offsets[number + 1]]
        expected = [[m] * min(size, k or size) for m, size in zip(members, sizes[number], strict=True)]
        assert sorted([owners[value] for value in set(member)] for member in example) == sorted(expected)


@given(sizes=SIZES, k=st.none() | st.integers(1, 13), seed=st.integers(0, 99))
def test_static_batches_hold_the_same_orders_in_at_most_twice_the_rows(sizes, k, seed):
    sets = sets_of(sizes)
    sets = replace(sets, members=np.random.default_rng(seed).permutation(sets.members))
    asked = requests(np.random.default_rng(seed).integers(len(sizes), size=6), seed)
    static = Sampler(sets, k, CPU, static=True).draw(asked)
    exact = Sampler(sets, k, CPU).draw(asked)
    assert nested(static) == nested(exact)
    assert len(static.members) <= max(2 * len(exact.members), 1) and len(static.reals) <= max(2 * len(exact.reals), 1)


def test_one_huge_set_does_not_enlarge_other_batches_and_few_shapes_occur():
    rng = np.random.default_rng(0)
    sampler = Sampler(sets_of([[100_000], *rng.integers(1, 60, (500, 1))]), None, CPU, static=True)
    shapes = {len(sampler.draw(requests(rng.integers(1, 501, 32), seed)).reals) for seed in range(50)}
    assert shapes == {1024, 2048}


@pytest.mark.parametrize(("sizes", "k", "orders"), [([4], None, 24), ([3, 2, 1], None, 72), ([5, 3], 2, 2 * 20 * 6)])
def test_all_orders_are_equally_likely(sizes, k, orders):
    batch = Sampler(sets_of([sizes]), k, CPU).draw(requests(np.zeros(30_000, np.int64)))
    counts = Counter(map(str, nested(batch)))
    assert len(counts) == orders
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_each_key_moves_its_own_level_only():
    sampler, asked = Sampler(sets_of([[4, 5, 6]]), None, CPU), requests(np.zeros(50, np.int64))
    same_members, same_elements = asked.clone(), asked.clone()
    same_members[1], same_elements[2] = 7, 7
    drawn = nested(sampler.draw(same_members))
    assert len({str(list(map(sorted, e))) for e in drawn}) == 1 and len(set(map(str, drawn))) == 50
    drawn = nested(sampler.draw(same_elements))
    assert len({str(sorted(e)) for e in drawn}) == 1 and len(set(map(str, drawn))) == 6
