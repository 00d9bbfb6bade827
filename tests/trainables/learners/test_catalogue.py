"""Every model trains on every task."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from tests.helpers import NETWORKS, dataset, job, slow_except, trained
from tests.trainables.tasks.test_clouds import write_npz
from trainables.data import Split
from trainables.data.checks import check
from trainables.errors import InputError
from trainables.tasks import TASKS


@pytest.mark.parametrize("name", slow_except(TASKS, "union_sum", "adamic_adar", "cloud_anomaly", "max", "table"))
def test_every_model_trains_on_a_task(name, tmp_path, monkeypatch):
    (tmp_path / "cora").mkdir()
    nx.write_edgelist(nx.gnm_random_graph(60, 250, seed=0), tmp_path / "cora/cora.cites", data=False)
    monkeypatch.setenv("STUDY_DATA", str(tmp_path))
    options = {"examples": 32}
    if name.startswith("cloud"):
        options["path"] = write_npz(tmp_path / "shapes.npz")
    if name == "table":
        (tmp_path / "t.csv").write_text(
            "e,x,y\n" + "".join(f"{i % 40},{i % 2 + i % 7 / 3},{i % 2}\n" for i in range(120))
        )
        options = {"path": tmp_path / "t.csv", "example": "e", "target": "y"}
    data = TASKS[name](**options).load(np.random.default_rng(0))
    check(data)
    for model in NETWORKS:
        outcome = trained(data, job(model, epochs=15, learning_rate=0.01), test=True).outcome
        assert outcome.state == "complete" and np.isfinite(outcome.metrics[data.metric]), model
        later = outcome.curve[
            1 : 10 if (data.kind, data.metric) == ("integer", "accuracy") else None
        ]  # then it narrows
        assert min(epoch["train_loss"] for epoch in later) < outcome.curve[0]["train_loss"], model


def test_a_group_on_two_sides_of_a_split_is_refused():
    check(replace(dataset(), groups=np.arange(90) // 3))
    with pytest.raises(InputError, match="no group may be in two splits"):
        check(replace(dataset(), groups=np.arange(90) // 4))


def test_a_fold_that_tests_what_it_trains_on_is_refused():
    data = dataset()
    with pytest.raises(InputError, match="two splits"):
        check(replace(data, folds=(Split(data.train, data.validation, data.train),)))
