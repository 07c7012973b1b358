"""Who reaches the final of Love Island UK? Couples are the edges, and mentions online the one feature."""

from importlib.resources import files

import networkx as nx
import numpy as np
import pandas as pd

from graphssl.data.edges import Edges
from graphssl.data.graph import Source
from graphssl.data.node_table import NodeTable
from graphssl.utils.errors import unknown

SERIES = (5, 8, 9, 10)
DEFAULT_SERIES = 8
CLASS_NAMES = ["non-finalist", "finalist"]


def read_table(name: str, series: int) -> pd.DataFrame:
    """One series' rows of "islanders", "couples" or "weekly_mentions"."""
    if series not in SERIES:
        raise unknown("Love Island series", str(series), map(str, SERIES))
    with (files("graphssl.data.datasets") / "love_island_tables" / f"{name}.csv").open("rb") as file:
        table = pd.read_csv(file)
    return table[table["series"] == series]


def read_love_island(series: int = DEFAULT_SERIES) -> Source:
    """A whole series in hindsight: everyone who was ever in a couple."""
    couples = nx.from_pandas_edgelist(read_table("couples", series))
    islanders = read_table("islanders", series).set_index("name").loc[sorted(couples)]
    name = "love_island" if series == DEFAULT_SERIES else f"love_island_{series}"
    return _source(name, couples, islanders["mentions"], islanders["finalist"])


def read_love_island_after(series: int, week: int) -> Source:
    """The villa as it stood at the end of a week. Only the label comes from later."""
    day = 7 * week
    islanders = read_table("islanders", series).set_index("name").sort_index()
    present = islanders[(islanders["day_entered"] <= day) & (day < islanders["day_left"])]
    pairs, weekly = read_table("couples", series), read_table("weekly_mentions", series)
    couples = nx.from_pandas_edgelist(pairs[pairs["day"] <= day])
    couples.add_nodes_from(present.index)
    mentions = weekly[weekly["week"] <= week].groupby("name")["mentions"].sum().reindex(present.index)
    return _source(f"love_island_{series}_week_{week}", couples, mentions, present["finalist"])


def _source(name: str, couples: nx.Graph, mentions: pd.Series, finalist: pd.Series) -> Source:
    names = list(mentions.index)
    unmeasured = int(mentions.isna().sum())
    return Source(
        name=name,
        node_names=np.array(names, object),
        edges=Edges.of_matrix(nx.to_scipy_sparse_array(couples, nodelist=names)),
        attributes=NodeTable(pd.DataFrame({"mentions": mentions.fillna(mentions.median()).to_numpy(float)})),
        labels=finalist.to_numpy(np.int64),
        class_names=CLASS_NAMES,
        notes=[f"Mentions: not measured for {unmeasured}, who get the series median"] if unmeasured else [],
        metric="accuracy",  # The tutorial's.
    )
