"""Helpers of render.py, which write tables and reference pages."""
