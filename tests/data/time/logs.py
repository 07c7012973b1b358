"""Small logs for the tests of forecasts."""

import numpy as np
import pandas as pd


def trades(seed, dates=6, people=40, edges=600):
    """A row is `bad` if its node is one of the crooks, whom the others tend to rate below zero."""
    random = np.random.default_rng(seed)
    is_crook, ends = np.arange(people) % 4 == 0, random.integers(people, size=(edges, 2))
    log = pd.DataFrame(ends, columns=["source", "target"]).assign(
        day=random.integers(10 * dates + 10, size=edges),
        rating=random.normal(1 - 2 * is_crook[ends[:, 1]]).round(1),
        channel=random.choice(["web", "app", ""], edges),
        relation=random.choice(["sale", "loan"], edges),
    )
    rows = pd.DataFrame(
        [(node, 10 * date) for date in range(1, dates + 1) for node in range(people)], columns=["id", "day"]
    )
    rows = rows.sample(frac=0.8, random_state=seed, ignore_index=True)
    return rows.assign(label=np.where(is_crook[rows["id"]], "bad", "ok"), size=random.normal(size=len(rows))), log


def timed(rows, log, horizon=10, **options):
    return {"nodes": rows, "edges": log, "time": "day", "horizon": horizon, **options}


def flipped(rows, where):
    return rows.assign(label=rows["label"].mask(where, rows["label"].map({"ok": "bad", "bad": "ok"})))
