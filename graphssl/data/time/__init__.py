"""Timed graphs: what is known when, and the split by date."""
