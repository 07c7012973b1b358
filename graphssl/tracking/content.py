"""What a W&B run shows. Only `upload_files` and the network figure say anything about a named node."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import wandb
from matplotlib.figure import Figure
from PIL import Image
from sklearn.utils.extmath import randomized_svd

from graphssl.metrics import METRICS
from graphssl.reporting.figures import comparison_figure, embedding_figure
from graphssl.reporting.figures.run import answer_figures, network_of
from graphssl.reporting.figures.style import house_style
from graphssl.reporting.report import build_report
from graphssl.runs.folder import NODES_FILE, RunFolder
from graphssl.runs.nodes import read_nodes
from graphssl.runs.record import Record

FINAL_FIELDS = (
    *(f"{part}_{score}" for part in ("val", "test") for score in ("score", *METRICS)),
    *("majority_accuracy", "test_coverage", "best_epoch", "train_seconds"),
)
PROVENANCE_FIELDS = ("identity", "variant", "metric", "control", "git_revision", "hardware")
MOST_NODES_FOR_AXES = 3000
DOTS_PER_INCH = 130


def define_curves(run: wandb.Run) -> None:
    """Curves go against the training step, since W&B's own counter restarts when a run resumes offline."""
    for name in ("step", "epoch"):
        run.define_metric(name, hidden=True)
    for pattern in ("loss_*", "val_*"):
        run.define_metric(pattern, step_metric="step")


def log_scores(run: wandb.Run, record: Record) -> None:
    """The scores of the weights kept, under names that a sweep cannot confuse with the curves'."""
    scores = {f"final/{name}": getattr(record, name) for name in FINAL_FIELDS}
    scores |= {f"final/{name}": value for name, value in record.own_scores.items()}
    run.log({name: value for name, value in scores.items() if value is not None})
    run.summary.update({name: getattr(record, name) for name in PROVENANCE_FIELDS})


def log_figures(run: wandb.Run, folder: Path, with_names: bool) -> None:
    nodes = read_nodes(folder / NODES_FILE)
    panel = {"Principal components of the embeddings": _principal_plane(nodes.embeddings)}
    figures = {"embeddings": embedding_figure(panel, *nodes.target.strata(nodes.labels)), **answer_figures(nodes)}
    if with_names and nodes.edges is not None:
        figures["network"] = network_of(nodes, nodes.edges)
    run.log({f"figures/{name}": _image(figure) for name, figure in figures.items()})


def upload_files(run: wandb.Run, folder: Path, record: Record) -> None:
    """An artifact that is itself a run folder."""
    artifact = wandb.Artifact(f"run-{run.id}", type="model")
    for path in RunFolder(folder, record.identity).files():
        # A finished run's files no longer change, so the client need not copy them.
        artifact.add_file(str(path.resolve()), path.relative_to(folder).as_posix(), policy="immutable", skip_cache=True)
    run.log_artifact(artifact)


def log_comparison(run: wandb.Run, records: Sequence[Record], metric: str | None) -> None:
    # Going through JSON turns NaN and pandas' NA into the None that a table's column types allow.
    cells = json.loads(build_report(records, metric=metric).cells.to_json(orient="split", index=False))
    content: dict[str, object] = {"comparison/table": wandb.Table(cells["columns"], cells["data"])}
    if any(record.is_tested for record in records):
        content["comparison/figure"] = _image(comparison_figure(records, metric))
    run.log(content)


def _principal_plane(embeddings: np.ndarray) -> np.ndarray:
    """PCA, because t-SNE would take longer than most runs train."""
    embeddings = np.nan_to_num(embeddings, posinf=0, neginf=0)
    sample = embeddings[:: 1 + len(embeddings) // MOST_NODES_FOR_AXES].astype(float)
    _, _, axes = randomized_svd(sample - sample.mean(axis=0), 2, random_state=0)
    return embeddings @ axes.T.astype(np.float32)


@house_style()
def _image(figure: Figure) -> wandb.Image:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=DOTS_PER_INCH)
    return wandb.Image(Image.open(png))
