"""How a model learns: its task and schedule, the two loops, selection, resuming and devices."""
