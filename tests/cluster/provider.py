"""Ray's fake provider starts its nodes on this machine. This one has no quota until the file `quota` exists."""

from pathlib import Path

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_launch_exception import NodeLaunchException


class Rationed(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments):
        if not (Path.home() / "quota").exists():
            raise NodeLaunchException("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded", None)
        return super().create_node_with_resources_and_labels(*arguments)
