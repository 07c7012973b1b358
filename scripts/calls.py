"""The time of every model, command and reader, on generated tables that nothing was tuned to."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.io import savemat
from timing.measuring import command_seconds, seconds_of

import graphssl
from graphssl.models import MODELS
from graphssl.reporting.records import write_records
from graphssl.runs.record import read_record
from graphssl.runs.scores import scores_on_test
from graphssl.targets import Answers, Classes

SIZES, READER_SIZES = (500, 10_000), (500, 30_000)
CLASSES, NUMBERS, EDGES_PER_NODE = 4, 16, 5
FILES = {"nodes": "nodes.csv", "edges": "edges.csv"}
FLAGS = "--data.nodes nodes.csv --data.edges edges.csv"


def tables(nodes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Numbers, a category and a text per node, with a label on every fifth. Half of the edges stay in a class."""
    random, ids = np.random.default_rng(0), np.arange(nodes)
    classes = ids % CLASSES
    numbers = random.normal(size=(nodes, NUMBERS)) + np.eye(CLASSES, NUMBERS)[classes]
    words = random.zipf(1.3, (nodes, 8)) % 1000 + classes[:, None] * (random.random((nodes, 8)) < 0.2)
    table = pd.DataFrame(numbers.round(4)).add_prefix("x")
    table["town"] = [f"town {number}" for number in random.integers(20, size=nodes)]
    table["about"] = [" ".join(f"word{number}" for number in row) for row in words]
    table["id"], table["label"] = ids, np.where(ids % 5 == 0, np.array(list("abcd"))[classes], "")
    sources, targets = random.integers(nodes, size=(2, EDGES_PER_NODE * nodes))
    targets[::2] += sources[::2] % CLASSES - targets[::2] % CLASSES
    return table, pd.DataFrame({"source": sources, "target": targets})


def models(nodes: int, tiny: bool) -> Iterator[tuple[str, float]]:
    for model in ["features"] if tiny else [name for name in MODELS if name != "auto"]:
        yield model, graphssl.fit(model, tables(nodes), quiet=True).train_seconds


def commands(nodes: int, tiny: bool) -> Iterator[tuple[str, float]]:
    table, edges = tables(nodes)
    table.to_csv(FILES["nodes"], index=False)
    edges.to_csv(FILES["edges"], index=False)
    model, count = ("features", 1) if tiny else ("auto", 10)
    pair, ours, theirs = "features" if tiny else "features,gcn", f"python{nodes}", f"command{nodes}"
    forms: dict[str, tuple[Callable[[], Any] | None, str]] = {
        f"`fit` of `{model}`": (
            partial(graphssl.fit, model, FILES, out=f"{ours}/fit", quiet=True),
            f"fit --model {model} {FLAGS} --out {theirs}/fit",
        ),
        "`predict` of that run, on its tables": (
            partial(graphssl.predict, f"{ours}/fit", FILES),
            f"predict {ours}/fit {FLAGS} --out {theirs}.csv",
        ),
        "`plot` of that run": (None, f"plot {ours}/fit"),
        f"`tune` of `features`, {count} trials": (
            partial(graphssl.tune, "features", FILES, trials=count, out=f"{ours}/tune", quiet=True),
            f"tune --model features {FLAGS} --trials {count} --out {theirs}/tune",
        ),
        f"`benchmark` of two models, {count} seeds": (
            partial(graphssl.benchmark, pair, FILES, seeds=count, out=f"{ours}/table", quiet=True),
            f"benchmark --models {pair} {FLAGS} --seeds {count} --out {theirs}/table",
        ),
        "`report` of that benchmark": (partial(graphssl.report, f"{ours}/table"), f"report {ours}/table"),
    }
    for name, (function, command) in forms.items():
        if function:
            yield f"{name}, from Python", seconds_of(function)
        if not tiny or name.startswith("`report`"):
            yield f"{name}, as a command", command_seconds(command)


def readers(nodes: int, tiny: bool) -> Iterator[tuple[str, float]]:
    """From the files to the encoded features and the split."""
    table, edges = tables(nodes)
    network = nx.from_pandas_edgelist(edges)
    network.add_nodes_from(table.set_index("id").rename(columns={"label": "topic"}).to_dict("index").items())
    arrays: Any = {"x": table.iloc[:, :NUMBERS].values, "y": table["id"].values % CLASSES, "edge_index": edges.values.T}
    of_tables: dict[str, Callable[[pd.DataFrame, str], Any]] = {
        ".csv": partial(pd.DataFrame.to_csv, index=False),
        ".xlsx": partial(pd.DataFrame.to_excel, index=False),
        ".jsonl": partial(pd.DataFrame.to_json, orient="records", lines=True),
        ".parquet": pd.DataFrame.to_parquet,
    }
    of_graphs: dict[str, Callable[[str], Any]] = {
        ".graphml": partial(nx.write_graphml, network),
        ".gexf": partial(nx.write_gexf, nx.relabel_nodes(network, str)),
        ".gml": partial(nx.write_gml, network),
        ".json": lambda path: Path(path).write_text(json.dumps(nx.node_link_data(network))),
        ".npz": partial(np.savez, **arrays),
        ".mat": partial(savemat, mdict=arrays),
    }
    for suffix, write_table in of_tables.items():
        write_table(table, f"nodes{suffix}")
        write_table(edges, f"edges{suffix}")
        yield suffix, seconds_of(partial(graphssl.GraphDataModule, (f"nodes{suffix}", f"edges{suffix}")))
    for suffix, write_graph in of_graphs.items():
        write_graph(f"graph{suffix}")
        label = None if suffix in (".npz", ".mat") else "topic"
        yield suffix, seconds_of(partial(graphssl.GraphDataModule, f"graph{suffix}", label=label))


def large_reports(test_nodes: int, splits: int, tiny: bool) -> dict[str, float]:
    """`report` as a command, on made-up answers of two models."""
    random, records = np.random.default_rng(0), []
    labels, template = random.integers(2, size=5 * test_nodes), graphssl.fit("features", "love_island", quiet=True)
    for seed in range(splits):
        test = np.sort(random.permutation(len(labels))[:test_nodes])
        for model, family, skill in [("features", "features", 0.1), ("gcn", "joint", 0.2)]:
            chances = (1 - skill) * random.random(len(labels)) + skill * labels
            answers = Answers(np.column_stack([1 - chances, chances])[test], chances[test].round().astype(int))
            run: dict[str, Any] = {
                "identity": f"{model}{seed}",
                "seed": seed,
                "split_seed": seed,
                "fingerprint": str(seed),
            }
            scores = scores_on_test(Classes([0, 1]), "roc_auc", labels, (test[:0], test[:0], test), answers)
            records.append(
                replace(read_record(template.folder), model=model, family=family, metric="roc_auc", **run, **scores)
            )
    write_records(records, "many.jsonl")
    return {
        metric: command_seconds(f"report many.jsonl --metric {metric}")
        for metric in Classes.metrics[: 1 if tiny else None]
    }


def calls(tiny: bool) -> dict[str, Any]:
    measured: dict[str, Any] = {}
    for kind, sizes in [(models, SIZES), (commands, SIZES), (readers, READER_SIZES)]:
        measured[kind.__name__] = {nodes: dict(kind(nodes, tiny)) for nodes in ([200] if tiny else sizes)}
        print(measured[kind.__name__], flush=True)
    size = {"test_nodes": 100, "splits": 2} if tiny else {"test_nodes": 100_000, "splits": 50}
    return {**measured, "reports": {**size, "seconds": large_reports(**size, tiny=tiny)}}
