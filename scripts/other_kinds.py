"""Timed, numeric and multi-label graphs from public sources. docs/results.md says how to lay out their files."""

from typing import Any

import pandas as pd
from studies.experiments import Lab

from graphssl.runs.record import Record
from graphssl.utils.files import write_text

MODELS = ["label_propagation", "gcn", "auto"]
DATES, HORIZON = pd.date_range("2012-01-01", "2014-01-01", freq="6MS"), pd.Timedelta(days=180)


def traders_at_dates(ratings: pd.DataFrame) -> pd.DataFrame:
    """Those who rated or were rated in the half year before a date. One is bad if rated below zero in the next."""
    times, tables = pd.to_datetime(ratings["time"]), []
    for date in DATES:
        before, after = (ratings[times.between(at, at + HORIZON, "left")] for at in (date - HORIZON, date))
        traders = pd.concat([before["source"], before["target"]]).drop_duplicates().sort_values()
        labels = traders.isin(after.query("rating < 0")["target"]).map({True: "bad", False: "ok"})
        tables.append(pd.DataFrame({"id": traders, "time": date, "label": labels}))
    return pd.concat(tables)


def other_kinds(lab: Lab) -> list[Record]:
    def tables(name: str, **options: Any) -> dict[str, Any]:
        return {"name": name, **{part: lab.files / name / f"{part}.csv" for part in ("nodes", "edges")}, **options}

    ratings = tables("ratings", nodes=lab.runs / "traders.csv", time="time", horizon="180d")
    write_text(ratings["nodes"], traders_at_dates(pd.read_csv(ratings["edges"])).to_csv(index=False))
    seeds_and_data = [
        (3, ratings),
        (5, tables("counties", label="margin")),
        (3, tables("proteins", label="places")),
        (3, {"name": "blogcatalog", "graph": lab.files / "blogcatalog" / "blogcatalog.mat", "label": "group"}),
    ]
    return [run for seeds, data in lab.some(seeds_and_data) for run in lab.table(MODELS, [data], seeds, control=False)]
