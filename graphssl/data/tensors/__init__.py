"""The graph on a device: sparse matrices, features, batches and losses."""
