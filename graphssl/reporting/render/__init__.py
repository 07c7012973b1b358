"""Findings as tables for a terminal, Markdown, LaTeX and HTML."""
