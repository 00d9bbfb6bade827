import socket

import pytest

from study.compute import locating
from study.compute.capacity import Promise, gpu_share, slots
from trainables.errors import InputError


def test_trials_share_gpus_and_ask_for_none_where_there_is_none():
    assert slots([{"CPU": 16, "GPU": 2}, {"CPU": 3, "GPU": 2}, {"CPU": 8}], 0.25) == 8 + 3
    assert slots([{"CPU": 16, "GPU": 2}], 0.4) == 4  # a trial cannot take its share from two GPUs
    assert [gpu_share([{"CPU": 4}], wanted) for wanted in (None, 0, 0.5)] == [0, 0, None]
    assert [gpu_share([{"CPU": 4, "GPU": 1}], wanted) for wanted in (None, 0, 0.5)] == [0.25, 0, 0.5]


def test_a_labs_machines_are_known_by_number_alone():
    assert Promise.of({"provider": {"worker_ips": ["a", "b"]}}) == Promise(listed=3)


def test_a_cluster_is_used_only_while_it_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"RAY_TMPDIR": str(tmp_path)})
    (tmp_path / "ray").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        (tmp_path / "ray/ray_current_cluster").write_text(address)
        assert [locating.cluster(given) for given in (None, "auto", address, "local")] == [address] * 3 + [None]
    assert locating.cluster(None) is None
    for given, message in {"auto": "in no running Ray cluster", address: "nothing answers", "ray://x": "head"}.items():
        with pytest.raises(InputError, match=message):
            locating.cluster(given)
