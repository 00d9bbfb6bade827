# Machines that you already have. Each needs SSH by key, rsync, tmux, and Python 3.11 or later with venv.
# Put in their addresses, your user and your key; docs/cluster.md has the rest.
cluster_name: set-study-lab
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/set-study  # Ray copies it to the head, so make one for this purpose alone

# Only what the package needs, so that data and keys in this folder stay here. Run `ray up` from this folder.
file_mounts:
  ~/set-study/study: study
  ~/set-study/trainables: trainables
  ~/set-study/search_spaces: search_spaces
  ~/set-study/pyproject.toml: pyproject.toml
  ~/set-study/constraints.txt: constraints.txt
  ~/set-study/README.md: README.md
  ~/set-study/install.sh: cluster/install.sh
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - bash ~/set-study/install.sh

# A machine may have several addresses; Ray is given the one by which it was reached.
head_start_ray_commands:
  - ray stop
  # Under Ray's newer autoscaler, the workers of a local provider never join.
  - >-
    RAY_enable_autoscaler_v2=0
    RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=3000 RAY_health_check_failure_threshold=3
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --node-ip-address=$(echo $SSH_CONNECTION | cut -d" " -f3) --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats --node-ip-address=$(echo $SSH_CONNECTION | cut -d" " -f3)
