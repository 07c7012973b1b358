"""Sending a benchmark to a SLURM cluster, where each job runs workers of its own."""
