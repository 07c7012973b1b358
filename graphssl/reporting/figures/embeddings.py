"""Embeddings flattened with t-SNE."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from graphssl.reporting.figures.style import (
    FAINT,
    class_keys,
    house_style,
    label,
    legend_below,
    panel_grid,
    scatter_classes,
)
from graphssl.utils.errors import GraphSSLError

MAX_POINTS = 3000


@house_style()
def embedding_figure(
    panels: Mapping[str, np.ndarray], labels: np.ndarray, class_names: Sequence[str] | np.ndarray
) -> Figure:
    """A t-SNE of each titled N x D embedding, all of the same nodes, coloured by label (-1 for none)."""
    labels = np.asarray(labels)
    if not panels or any(len(embeddings) != len(labels) for embeddings in panels.values()):
        raise GraphSSLError("Give at least one embedding, each with a row for every label.")
    shown = _sample(labels)
    figure, grid = panel_grid(len(panels), height={1: 4.4, 2: 3.4}.get(len(panels), 2.5))
    size = float(np.clip(15_000 / len(shown) / min(len(panels), 3), 3, 30))
    for axes, (title, embeddings) in zip(grid, panels.items(), strict=True):
        scatter_classes(axes, _flatten(np.asarray(embeddings)[shown]), labels[shown], s=size, linewidths=0)
        sampled = f"\n{len(shown):,} of {len(labels):,} nodes" if len(shown) < len(labels) else ""
        axes.set_title(label(title, 70) + sampled)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=FAINT)
    legend_below(figure, class_keys(labels[shown], class_names))
    return figure


def _sample(labels: np.ndarray) -> np.ndarray:
    """Nodes in a fixed random order. Labelled ones go first, since some graphs have few."""
    shuffled = np.random.RandomState(0).permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled] < 0, kind="stable")][:MAX_POINTS]


def _flatten(embeddings: np.ndarray) -> np.ndarray:
    points = np.nan_to_num(embeddings.astype(np.float32), posinf=0, neginf=0)
    # t-SNE has nothing to do on a plane, and divides by zero when all points coincide.
    if min(points.shape) <= 2 or not np.ptp(points, axis=0).any():
        return np.pad(points, ((0, 0), (0, 2)))[:, :2]

    from sklearn.manifold import TSNE  # slow to import, and no other figure needs it

    # The clusters have formed by then. The default's further steps, and its finer angle, only draw them tighter.
    return TSNE(perplexity=min(30, len(points) / 3), max_iter=400, angle=0.8, random_state=0).fit_transform(points)
