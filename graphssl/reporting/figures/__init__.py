"""Figures in one style. Each function returns a matplotlib Figure and leaves pyplot alone."""

from graphssl.reporting.figures.embeddings import embedding_figure
from graphssl.reporting.figures.network import network_figure
from graphssl.reporting.figures.probabilities import precision_recall_figure, reliability_figure
from graphssl.reporting.figures.run import confusion_figure, curves_figure, run_figures
from graphssl.reporting.figures.scores import benchmark_figures, comparison_figure, labels_curve_figure, study_figure
from graphssl.reporting.figures.style import save_figure

__all__ = [
    "benchmark_figures",
    "comparison_figure",
    "confusion_figure",
    "curves_figure",
    "embedding_figure",
    "labels_curve_figure",
    "network_figure",
    "precision_recall_figure",
    "reliability_figure",
    "run_figures",
    "save_figure",
    "study_figure",
]
