#!/usr/bin/env bash
# Runs a study on the nodes of one Slurm job. Submit it from the checkout, or with the project's environment active:
#
#   sbatch [Slurm's options] cluster/slurm.sbatch STUDY.yaml [options of study.launch]
#
# Options before the script replace those below, as in: sbatch --nodes=4 --gpus-per-node=1 --partition=gpu ...
#SBATCH --job-name=set-study
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=3G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -u
most_restarts=20

python=python
if [ -z "${VIRTUAL_ENV:-}" ] && [ -x .venv/bin/python ]; then python=.venv/bin/python; fi
PYTHONUNBUFFERED=1 "$python" -m study.launch "$@" --address slurm &
launch=$!

# Shortly before the time is up, the launch is stopped, and the job goes back into the queue to resume it.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$launch"' USR1
trap 'kill -TERM "$launch"' TERM
while true; do
    wait "$launch"
    code=$?
    kill -0 "$launch" 2>/dev/null || break
done
if $out_of_time && [ "$code" -gt 128 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "$most_restarts" ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
