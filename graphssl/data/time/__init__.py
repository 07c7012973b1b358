"""Forecasts from a log, in which each row sees exactly its own past."""
