"""Machines made of namespaces, on a bridge with no route out. Each has its own processes, /tmp and home."""

import shlex
import site
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
ADDRESSES = {"laptop": "192.0.2.9", "head": "192.0.2.10", "worker": "192.0.2.11"}  # as cluster/lab.yaml has them
VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Nothing can be fetched here, so the node's environment borrows the test's packages.
    **dict.fromkeys(["PIP_NO_INDEX", "PIP_DISABLE_PIP_VERSION_CHECK"], "1"),
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as "build isolation: no"
}
BOOT = """
hostname {name}; mount --bind {folder}/../shared /srv
mount --bind {folder}/home /mnt; mount --bind {folder}/passwd /etc/passwd; mount --bind {folder}/hosts /etc/hosts
mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; mount --bind {folder}/tmp /tmp; mkdir /run/sshd
export HOME=/mnt; cd
"""
SSHD = "/usr/sbin/sshd -D -f /dev/null -h /mnt/.ssh/set-study -o StrictModes=no -o PermitUserEnvironment=yes"


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


def apart(module, *arguments):
    """Run a module as the first process of new network, mount and PID namespaces. All that it starts ends with it."""
    unshare = ["unshare", "--net", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"]
    subprocess.run([*unshare, sys.executable, "-m", module, *map(str, arguments)], cwd=ROOT, check=True)


class Network:
    """To be made by the first process of new network, mount and PID namespaces."""

    def __init__(self, folder):
        self.folder, self.shared, self.running = folder, folder / "shared", {}  # All hosts have `shared` as /srv.
        self.shared.mkdir()
        shell(f"""
            mount -t tmpfs none /run; ip link add bridge0 type bridge; ip link set bridge0 up
            ssh-keygen -q -t ed25519 -N '' -f {folder}/key
        """)
        for name, address in ADDRESSES.items():
            self._furnish(folder / name)
            shell(f"""
                ip netns add {name}; ip link add to-{name} type veth peer name eth0 netns {name}
                ip link set to-{name} master bridge0 up
                ip -n {name} address add {address}/24 dev eth0
                ip -n {name} link set eth0 up; ip -n {name} link set lo up
            """)

    def home(self, name):
        return self.folder / name / "home"

    def start(self, name, script, **options):
        boot = BOOT.format(name=name, folder=self.folder / name)
        unshare = ["unshare", "--uts", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"]
        return subprocess.Popen(["ip", "netns", "exec", name, *unshare, "bash", "-ec", boot + script], **options)

    def power_on(self, name):
        self.running[name] = self.start(name, f"{SSHD} & wait")

    def power_off(self, name):
        shell(f"ip link set to-{name} down")
        self.running[name].kill()

    def _furnish(self, folder):
        home, key = folder / "home", (self.folder / "key")
        (home / ".ssh").mkdir(parents=True)
        (folder / "tmp").mkdir()
        users = Path("/etc/passwd").read_text().splitlines()
        users = ["root:x:0:0::/mnt:/bin/bash", *(user for user in users if not user.startswith("root:"))]
        (folder / "passwd").write_text("\n".join(users) + "\n")
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in ADDRESSES.items()))
        shell(f"install -m 600 {key} {home}/.ssh/set-study; cp {key}.pub {home}/.ssh/authorized_keys")
        (home / ".ssh/environment").write_text("".join(f"{name}={value}\n" for name, value in VARIABLES.items()))
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

        environment = home / "set-study/env"
        venv.create(environment, symlinks=True)
        next(environment.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(site.getsitepackages()[0])
        launcher = Path(sys.executable).with_name("ray").read_text().split("\n", 1)[1]
        (environment / "bin/ray").write_text(f"#!/mnt/set-study/env/bin/python\n{launcher}")
        shell(f"chmod +x {environment}/bin/ray; sed -i s:{shlex.quote(str(home))}:/mnt:g {environment}/bin/activate")
