"""What a run stores, and how each released format is read. Nothing here imports torch."""
