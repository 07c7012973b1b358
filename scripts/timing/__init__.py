"""Helpers of speed.py."""
