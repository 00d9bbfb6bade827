# The image of cluster/rayjob.yaml. Build it from the checkout: docker build -f cluster/Dockerfile -t IMAGE .
FROM python:3.11-slim-bookworm

# KubeRay's health checks call wget, and Triton needs a C compiler. Torch's own package brings CUDA's libraries.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev wget && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/set-study
COPY pyproject.toml constraints.txt README.md ./
COPY study study
COPY trainables trainables
COPY search_spaces search_spaces
RUN pip install --no-cache-dir --constraint constraints.txt '.[cluster]'

RUN useradd --create-home --uid 1000 study
USER 1000
WORKDIR /home/study
# Without this file, Ray asks cloud metadata addresses where it is.
RUN echo 'provider: {type: local}' >ray_bootstrap_config.yaml && python -m trainables.runtime
ENV RAY_USAGE_STATS_ENABLED=0 PYTHONUNBUFFERED=1
