#!/usr/bin/env bash
# Looks at one archive on many nodes. From the checkout, after `make install`:
#
#     sbatch --array=0-15 preprocess/predict.sbatch /data/archive --out /shared/results --save clips
#
# Arguments go to `yolomg predict`. The results are written when the last job ends. After a failure, or to take in new
# videos, submit the whole array again: finished videos are skipped.
#SBATCH --job-name=predict
#SBATCH --array=0-7
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=1G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

environment=${CONDA_PREFIX:-.venv}
index=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / ${SLURM_ARRAY_TASK_STEP:-1}))
exec "${YOLOMG:-$environment/bin/yolomg}" predict "$@" --resume --jobs "${SLURM_CPUS_PER_TASK:-1}" \
  --shard "$index/$SLURM_ARRAY_TASK_COUNT"
