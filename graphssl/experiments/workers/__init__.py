"""Running jobs in parallel, in processes on this machine."""
