#!/usr/bin/env bash
# One run on two nodes of four GPUs: sbatch scripts/slurm/ddp.sbatch --model planetoid_t --data.graph big.npz
# The run folder must be on a file system that all nodes share.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
source .venv/bin/activate

export SLURM_KILL_BAD_EXIT=1 # Or the other ranks would wait half an hour for one that has refused.
srun graphssl fit --trainer.accelerator gpu --trainer.devices "$SLURM_NTASKS_PER_NODE" \
    --trainer.num_nodes "$SLURM_NNODES" "$@"
