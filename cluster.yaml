# An AWS cluster: a small head that keeps the study folders, and spot GPU workers that start on demand.
# docs/cluster.md goes from `ray up cluster.yaml` to `ray down`.
cluster_name: set-study
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: true  # `ray down` stops the head, and the next `ray up` finds its study folders again

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true, DeleteOnTermination: false}
  gpu:
    resources: {}  # Ray fills them in from the instance type
    min_workers: 0
    max_workers: 8
    node_config:
      InstanceType: g6.xlarge  # one L4 and four cores: four trials
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}  # Delete this line for on-demand instances.
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}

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
  # A fresh image updates itself while it boots, and `apt-get update` does not wait for that lock.
  - >-
    for try in $(seq 120); do sudo apt-get update && break; sleep 5; done;
    sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv tmux
  - bash ~/set-study/install.sh
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  # Workers get the head's own image: the role that Ray gives the head may not look one up.
  - image=$(ec2metadata --ami-id) && sed -i "s|resolve:ssm:[a-z0-9_./-]*ami-id|$image|g" ~/ray_bootstrap_config.yaml
  # Ray's newer autoscaler does not say why AWS refuses a node.
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=0
    RAY_health_check_period_ms=1000 RAY_health_check_timeout_ms=3000 RAY_health_check_failure_threshold=3
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
