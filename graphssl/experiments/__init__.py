"""Runs on disk: their settings and plans, the benchmark grid and its workers, tuning and prediction."""
