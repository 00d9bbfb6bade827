"""cluster.yaml through Ray's own AWS code, against moto on loopback."""

import subprocess
from pathlib import Path

import boto3
import pytest
import yaml
from moto.server import ThreadedMotoServer
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws import config as aws
from ray.autoscaler._private.providers import _get_node_provider
from ray.autoscaler._private.util import prepare_config, validate_config

from study.compute.capacity import Promise, gpu_share, slots

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster/lab.yaml"])
def test_a_cluster_file_is_valid_and_ships_the_package_alone(name):
    config = prepare_config(yaml.safe_load((ROOT / name).read_text()))
    validate_config(config)
    shipped = set(config["file_mounts"].values())
    assert all((ROOT / path).exists() for path in shipped) and {"study", "constraints.txt"} <= shipped
    assert "." not in shipped and config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


def test_a_node_waits_while_the_image_updates_itself(tmp_path):
    """This apt-get finds its lists locked three times."""
    stand_ins = """
        sleep() { :; }
        sudo() { echo "${*: -1}" >> calls; [ "$(wc -l < calls)" -gt 3 ]; }
    """
    command = yaml.safe_load((ROOT / "cluster.yaml").read_text())["setup_commands"][0]
    subprocess.run(["bash", "-c", stand_ins + command], cwd=tmp_path, check=True)
    assert (tmp_path / "calls").read_text().split() == ["update"] * 4 + ["tmux"]


@pytest.fixture
def ec2(tmp_path, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        **dict.fromkeys(["AWS_EC2_METADATA_DISABLED", "MOTO_IAM_LOAD_MANAGED_POLICIES"], "true"),
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "testing"),
        "HOME": str(tmp_path),
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(aws, "time", type("Impatient", (), {"sleep": staticmethod(lambda seconds: None)}))
    yield boto3.client("ec2", "us-west-2")
    server.stop()


@pytest.mark.slow
def test_the_aws_file_creates_a_cpu_head_and_spot_gpu_workers_behind_ssh_alone(ec2):
    config = commands._bootstrap_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()), no_config_cache=True)
    provider, types = _get_node_provider(config["provider"], config["cluster_name"]), config["available_node_types"]
    for name in types:
        tags = {"ray-node-type": name, "ray-user-node-type": name, "ray-launch-config": name}
        provider.create_node(types[name]["node_config"], tags, 1)

    made = [node for reservation in ec2.describe_instances()["Reservations"] for node in reservation["Instances"]]
    found = sorted((node["InstanceType"], node.get("InstanceLifecycle")) for node in made)
    assert found == [("g6.xlarge", "spot"), ("m6i.xlarge", None)]
    groups = ec2.describe_security_groups(GroupIds=types["head"]["node_config"]["SecurityGroupIds"])["SecurityGroups"]
    assert [rule["ToPort"] for group in groups for rule in group["IpPermissions"] if rule["IpRanges"]] == [22]

    assert "GPU" not in types["head"]["resources"] and types["gpu"]["min_workers"] == 0
    startable = Promise.of(config).startable  # before any worker is up, a launch asks for all that they can hold
    assert (gpu_share(startable, None), slots(startable, 0.25)) == (0.25, 8 * 4)
