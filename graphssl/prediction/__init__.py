"""Using a finished run: its models and its graph, new data, and the score to expect."""
