"""Which customers will buy nothing in the next 60 days? A forecast from a log of purchases.

    python examples/churn.py [PURCHASES.csv]

The file has the columns customer_id, product_id, date and amount. Without one, a small shop is invented.
"""

import sys

import numpy as np
import pandas as pd

import graphssl

HORIZON = pd.Timedelta(days=60)


def invented_purchases(customers: int = 400, days: int = 540) -> pd.DataFrame:
    """Each customer buys at their own pace, from the day they come until the day they leave."""
    random = np.random.default_rng(0)
    first_day, stay = random.integers(days, size=customers), random.exponential(300, customers)
    age = np.arange(days) - first_day[:, None]
    pace = random.uniform(0.02, 0.2, (customers, 1))
    customer, day = np.nonzero((age >= 0) & (age < stay[:, None]) & (random.random(age.shape) < pace))
    return pd.DataFrame(
        {
            "customer_id": customer,
            "product_id": [f"p{number}" for number in random.integers(50, size=len(day))],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "amount": random.lognormal(3, 1, len(day)).round(2),
        }
    )


def churn_rows(purchases: pd.DataFrame) -> pd.DataFrame:
    """A row for each customer so far, every 30 days up to today. Its label is blank until the horizon has passed."""
    today, tables = purchases["date"].max().normalize() + pd.Timedelta(days=1), []
    for date in pd.date_range(today, purchases["date"].min() + HORIZON, freq="-30D"):
        customers = purchases["customer_id"][purchases["date"] < date].drop_duplicates()
        buyers = purchases["customer_id"][purchases["date"].between(date, date + HORIZON, "left")]
        label = customers.isin(buyers).map({True: "stays", False: "leaves"}) if date + HORIZON <= today else None
        tables.append(pd.DataFrame({"customer_id": customers, "date": date, "label": label}))
    return pd.concat(tables, ignore_index=True)


purchases = pd.read_csv(sys.argv[1], parse_dates=["date"]) if sys.argv[1:] else invented_purchases()
data = {"nodes": churn_rows(purchases), "edges": purchases, "time": "date", "horizon": "60d", "kinds": True}
run = graphssl.fit("auto", data)

today = run.predictions[run.predictions["time"] == run.predictions["time"].max()]
print(today.nlargest(10, "p_leaves")[["node", "p_leaves"]].to_string(index=False))
