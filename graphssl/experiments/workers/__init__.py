"""Running jobs in parallel: in local processes, or on a SLURM cluster."""
