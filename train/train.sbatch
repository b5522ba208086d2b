#!/usr/bin/env bash
# Trains on every GPU of one or more nodes, and carries on after pre-emption or the time limit.
# From the checkout, after `make install`:
#
#     sbatch --nodes=2 --gpus-per-node=4 train/train.sbatch --cache /shared/cache/ard100 --set batch=128
#
# Arguments go to `yolomg train`. The run is runs/job-<id>, unless they hold an --out.
# Each GPU gets 16 cores to make its crops. On nodes with fewer, give sbatch a lower --cpus-per-gpu.
# Without GPUs, change that line below to --cpus-per-task. SLURM refuses the two options together.
#SBATCH --job-name=train
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-gpu=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

python=${YOLOMG_PYTHON:-${CONDA_PREFIX:-.venv}/bin/python}
leader=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

out=(--out "runs/job-$SLURM_JOB_ID")
for argument in "$@"; do
  [[ $argument == --out || $argument == --out=* ]] && out=()
done

# srun is told its cores by task, and refuses to be told in two ways.
unset SLURM_CPUS_PER_GPU
# Requeueing sends SIGTERM, on which the trainer saves.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
trap : TERM
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}" "$python" -m torch.distributed.run \
  --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${PROCESSES:-${SLURM_GPUS_ON_NODE:-1}}" \
  --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$leader:$((20000 + SLURM_JOB_ID % 10000))" \
  -m yolomg train --resume ${out[@]+"${out[@]}"} "$@" &
job=$!
# A signal ends `wait` early.
while kill -0 "$job" 2>/dev/null; do wait "$job" || true; done
wait "$job"
