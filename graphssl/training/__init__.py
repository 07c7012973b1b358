"""Fitting one model to one graph, in memory."""
