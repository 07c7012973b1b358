"""The experiments of reproduce.py, and generated graphs whose truth is known."""
