"""Forecasts from two public logs, against the best single column. docs/results.md says how to lay out the files.

python scripts/forecasts.py --files FOLDER

Finished tasks are kept in the record, so the same command continues.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import graphssl
from graphssl.data.loading import prepare, read_source
from graphssl.data.options import DataOptions
from graphssl.metrics import SCALES, score
from graphssl.utils.files import write_text

MODELS, SEEDS = ("gcn", "joint_trees", "auto"), 3
# RelBench's first validation and test dates, and the most dates that it gives either part.
F1_VALIDATION, F1_TEST, MOST_DATES = pd.Timestamp("2005-01-01"), pd.Timestamp("2010-01-01"), 40
RETAIL_DATES, RETAIL_TODAY = pd.date_range("2011-01-01", "2011-06-01", freq="MS"), pd.Timestamp("2011-09-01")


def driver_rows(log: pd.DataFrame, outcome: pd.Series, statistic: str, days: int) -> pd.DataFrame:
    """A row for each driver who takes part in the days after a date, with a statistic of their outcomes then."""
    step, tables = pd.Timedelta(days=days), []
    parts = {
        "train": pd.date_range(F1_VALIDATION - step, log["date"].min() - step, freq=-step)[::-1],
        "val": pd.date_range(F1_VALIDATION, F1_TEST - step, freq=step)[:MOST_DATES],
        "test": pd.date_range(F1_TEST, periods=MOST_DATES, freq=step),
    }
    for part, dates in parts.items():
        for date in dates[dates >= "1950-05-13"]:  # The first race.
            is_next = log["date"].between(date, date + step, "right")
            labels = outcome[is_next].groupby(log["driverId"][is_next]).agg(statistic)
            tables.append(labels.rename("label").reset_index().assign(date=date, split=part))
    return pd.concat(tables, ignore_index=True)


def customer_rows(purchases: pd.DataFrame) -> pd.DataFrame:
    """Each customer so far, with what they spend in the next 90 days. That is blank where the log ends too soon."""
    tables = []
    for date in [*RETAIL_DATES, RETAIL_TODAY]:
        customers = purchases["customer_id"][purchases["date"] < date].unique()
        following = purchases[purchases["date"].between(date, date + pd.Timedelta(days=90), "left")]
        spend = following.groupby("customer_id")["amount"].sum().reindex(customers).round(2)
        labels = {"churn": spend.isna().astype(int), "spend": spend.fillna(0)} if date < RETAIL_TODAY else {}
        tables.append(pd.DataFrame(labels, spend.index).reset_index().assign(date=date))
    return pd.concat(tables, ignore_index=True)


def tasks(files: Path) -> Iterator[tuple[str, dict[str, Any], pd.Series | None]]:
    """Each task's name, its data, and the true labels of its blank rows by id."""
    results, qualifying = (
        pd.read_csv(files / "f1" / f"{name}.csv", parse_dates=["date"]) for name in ("results", "qualifying")
    )
    for name, rows, days, metric in (
        ("dnf", driver_rows(results, results["dnf"], "max", 30), 30, "roc_auc"),
        ("top3", driver_rows(qualifying, (qualifying["position"] <= 3).astype(int), "max", 30), 30, "roc_auc"),
        ("position", driver_rows(results, results["positionOrder"], "mean", 60), 60, "mae"),
    ):
        nodes = [rows, files / "f1" / "drivers.csv", files / "f1" / "constructors.csv"]
        edges = [files / "f1" / "results.csv", files / "f1" / "qualifying.csv"]
        yield f"f1 {name}", {"nodes": nodes, "edges": edges, "horizon": f"{days}d", "metric": metric}, None
    purchases = pd.read_parquet(files / "retail" / "purchases.parquet")
    rows, truth = customer_rows(purchases), pd.read_csv(files / "retail" / "truth.csv", index_col="customer_id")
    for name, metric in (("churn", "roc_auc"), ("spend", "r2")):
        nodes = [rows[["customer_id", "date"]].assign(label=rows[name])]
        yield f"retail {name}", {"nodes": nodes, "edges": purchases, "horizon": "90d", "metric": metric}, truth[name]


def best_column(data: dict[str, Any]) -> tuple[str, float]:
    """The one history column that is the best prediction of the validation labels as it stands, and its test score."""
    options = DataOptions.of(data)
    graph = prepare(read_source(options), options)
    numbers, labels, (train, val, test) = graph.columns.numbers, graph.source.labels, graph.split

    def score_of(column: int, sign: int, rows: np.ndarray) -> float:
        values = numbers.values[:, column].astype(float)
        values = sign * np.nan_to_num(values[rows], nan=np.nanmedian(values[train]))
        estimates = np.column_stack([-values, values]) if graph.target.has_classes else values[:, None]
        return score(graph.metric, labels[rows], estimates)

    candidates = [(column, sign) for column in range(graph.columns.num_numbers) for sign in (1, -1)]
    column, sign = max(candidates, key=lambda each: SCALES[graph.metric].merit(score_of(each[0], each[1], val)))
    return numbers.column_names[column], score_of(column, sign, test)


def measured(model: str, data: dict[str, Any], seed: int, truth: pd.Series | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        run = graphssl.fit(model, data, seed=seed, out=Path(folder) / "run", quiet=True)
        scores = {"test": run.test_score}
        if truth is not None:
            today = run.predictions[run.predictions["time"] == run.predictions["time"].max()]
            estimates = today.filter(regex="^p_") if run.task == "classification" else today[["predicted"]]
            delivered = score(data["metric"], truth[today["node"]].to_numpy(), estimates.to_numpy(float))
            scores |= {"expected": run.expected_score, "delivered": delivered}
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=Path, required=True, help="the folder that holds f1/ and retail/")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent.parent / "results")
    arguments = parser.parse_args()
    path = arguments.results / "records" / "forecasts.json"
    rows = json.loads(path.read_text())["tasks"] if path.exists() else []
    for name, data, truth in list(tasks(arguments.files))[len(rows) :]:
        data |= {"time": "date"}
        column, column_score = best_column(data)
        runs = {model: [measured(model, data, seed, truth) for seed in range(SEEDS)] for model in MODELS}
        rows.append(
            {"task": name, "metric": data["metric"], "column": column, "column_score": column_score, "runs": runs}
        )
        print(rows[-1], flush=True)
        write_text(path, '{"tasks": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]}\n")


def forecasts(record: dict[str, Any]) -> str:
    """The Markdown table of docs/results.md."""
    header = [
        "Task",
        "Metric",
        "Best single column",
        *(f"`{model}`" for model in MODELS),
        "`auto` expects",
        "`auto` delivers",
    ]
    rows = [header, ["---"] * len(header)]
    for task in record["tasks"]:
        scale, runs = SCALES[task["metric"]], task["runs"]
        figures = [[run["test"] for run in runs[model]] for model in MODELS]
        figures += [[run.get(key) for run in runs["auto"]] for key in ("expected", "delivered")]
        means = ["" if None in values else scale.score_text(np.mean(values)) for values in figures]
        rows.append([task["task"], scale.title, f"{scale.score_text(task['column_score'])} ({task['column']})", *means])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    main()
