#!/usr/bin/env bash
# A benchmark in ten parts of ten seeds. Afterwards: graphssl report runs/table
#SBATCH --array=0-9
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
source .venv/bin/activate

first=$((10 * SLURM_ARRAY_TASK_ID))
# A pre-emption sends its first SIGTERM to srun's tasks. A requeued task continues where it stopped.
srun graphssl benchmark --models planetoid_t,gcn,grand --data cora,citeseer,pubmed \
    --seeds "$first-$((first + 9))" --trainer.accelerator gpu --jobs_per_gpu 4 --out runs/table "$@"
