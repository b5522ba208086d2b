#!/usr/bin/env bash
# Builds one cache on many nodes. From the checkout, after `make install`:
#
#     sbatch --array=0-15 preprocess/motionmaps.sbatch ard100 --data /data/ard100 --cache /shared/cache/ard100
#
# Arguments go to `yolomg motionmaps`. The cache is whole when the last job ends. To redo some jobs, submit
# the whole array again: finished work is skipped.
#SBATCH --job-name=motionmaps
#SBATCH --array=0-7
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=1G
#SBATCH --time=2:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

environment=${CONDA_PREFIX:-.venv}
index=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / ${SLURM_ARRAY_TASK_STEP:-1}))
exec "${YOLOMG:-$environment/bin/yolomg}" motionmaps "$@" --shard "$index/$SLURM_ARRAY_TASK_COUNT"
