"""Save a W&B workspace that compares the models logged to a project.

python scripts/wandb_dashboard.py --entity TEAM --project NAME [--group EXPERIMENT]
"""

import argparse
import sys
from collections.abc import Sequence

import wandb

try:
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces
except ModuleNotFoundError:
    sys.exit('error: The dashboard needs wandb-workspaces. In your clone, run: pip install ".[dashboard]"')

SCORES = {
    "final/test_score": "Test score, in the data set's metric",
    "final/test_accuracy": "Test accuracy",
    "final/test_macro_f1": "Test macro-F1",
    "final/val_score": "Validation score of the weights kept",
    "final/train_seconds": "Seconds of training",
}
VALIDATION = {"val_accuracy": "Validation accuracy", "val_loss": "Validation loss"}
LOSSES = {
    "loss_supervised": "Supervised",
    "loss_graph_context": "Graph context",
    "loss_label_context": "Label context",
    "loss_laplacian": "Laplacian",
    "loss_consistency": "Consistency",
    "loss_unlabelled": "Unlabelled margin",
}
FIGURES = {"figures/confusion": "Confusion matrix", "figures/embeddings": "Embeddings"}
MOST_GROUPS_SHOWN = 50


def build_workspace(entity: str, project: str, group: str | None = None) -> workspaces.Workspace:
    """Runs are grouped by data set and model, so that each bar or line is a mean over seeds."""
    sections: dict[str, list] = {
        "Benchmark": [
            panels.WeavePanelSummaryTable(table_name="comparison/table"),
            panels.MediaBrowser(title="Test scores with 95% intervals", media_keys=["comparison/figure"]),
        ],
        "Final scores": [
            panels.BarPlot(title=title, metrics=[key], groupby_aggfunc="mean", groupby_rangefunc="stderr")
            for key, title in SCORES.items()
        ],
        "Validation": [_curve(key, title) for key, title in VALIDATION.items()],
        "Loss terms": [_curve(key, title) for key, title in LOSSES.items()],
        "Figures": [panels.MediaBrowser(title=title, media_keys=[key]) for key, title in FIGURES.items()],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"Comparison: {group}" if group else "Comparison",
        sections=[workspaces.Section(name=name, panels=held, is_open=True) for name, held in sections.items()],
        settings=workspaces.WorkspaceSettings(x_axis="step", max_runs=MOST_GROUPS_SHOWN),
        runset_settings=workspaces.RunsetSettings(
            filters=workspaces.And(workspaces.Metric("Group") == group) if group else "",
            groupby=[workspaces.Config("data_set"), workspaces.Config("model"), workspaces.Config("shuffle_graph")],
        ),
    )


def _curve(key: str, title: str) -> panels.LinePlot:
    return panels.LinePlot(title=title, x="step", y=[key], groupby_aggfunc="mean", groupby_rangefunc="stderr")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--entity", required=True, help="The team or user that owns the project.")
    parser.add_argument("--project", required=True, help="The project that the runs were logged to.")
    parser.add_argument("--group", help="Show only this experiment.")
    workspace = build_workspace(**vars(parser.parse_args(argv)))
    try:
        if not wandb.login(prompt=False):
            sys.exit("error: Saving a dashboard needs W&B online. Run `wandb login`, and unset WANDB_MODE.")
        print(workspace.save().url)
    except wandb.Error as error:
        sys.exit(f"error: W&B did not save the dashboard: {error}")


if __name__ == "__main__":
    main()
