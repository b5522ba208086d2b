#!/usr/bin/env bash
# Spreads a sweep over a job array. From the checkout, after `make install`:
#
#     sbatch --array=0-17 --gpus=1 train/sweep.sbatch table3 --cache /shared/cache/ard100
#
# Arguments go to `yolomg sweep`. Each job rewrites the table when it ends. After a time limit, submit the whole
# array again: finished runs are skipped and stopped ones resume.
# A job trains on one GPU, and needs its 16 cores to make the crops.
#SBATCH --job-name=sweep
#SBATCH --array=0-7
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

environment=${CONDA_PREFIX:-.venv}
index=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / ${SLURM_ARRAY_TASK_STEP:-1}))
exec "${YOLOMG:-$environment/bin/yolomg}" sweep "$@" --shard "$index/$SLURM_ARRAY_TASK_COUNT"
