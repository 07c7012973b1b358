"""One random graph, saved in every format and spelling, gives the same graph and the same predictions."""

import json
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

import graphssl
from graphssl.data.loading import prepare, read_source
from graphssl.data.options import DataOptions

SIZE = 40


def random_tables(seed):
    random = np.random.default_rng(seed)
    nodes = pd.DataFrame(
        {
            "id": random.permutation(1000)[:SIZE],
            "label": np.where(random.random(SIZE) < 0.8, random.choice(["thé", "ale", "7"], SIZE), ""),
            "pay": random.integers(500, 9000, SIZE),
            "height": np.where(random.random(SIZE) < 0.9, random.normal(1.7, 0.1, SIZE).round(2), np.nan),
            "town": random.choice(["Ely", "Rye", "Köln"], SIZE),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, SIZE), "D"),
        }
    )
    ends = nodes["id"].to_numpy()[np.array(nx.gnm_random_graph(SIZE, 90, seed).edges)]
    return nodes, pd.DataFrame({"source": ends[:, 0], "target": ends[:, 1], "weight": random.integers(1, 9, 90) / 4})


def now_and_then(column, change):
    """Some cells in another spelling."""
    return [change(cell) if row % 4 == 3 else cell for row, cell in enumerate(column)]


def in_capitals(nodes, edges):
    return nodes.assign(**{name: now_and_then(nodes[name], str.upper) for name in ("label", "town")}), edges, {}


def with_point_zero(nodes, edges):
    labels = now_and_then(nodes["label"], lambda label: label.replace("7", "7.0"))
    return nodes.assign(label=labels), edges.assign(target=edges["target"].astype(str) + ".0"), {}


def in_german(nodes, edges):
    def spelt(column, style):
        return [format(value, style).translate(str.maketrans(",.", ".,")) for value in column]

    days = nodes["joined"].dt.strftime("%d.%m.%Y")
    nodes = nodes.assign(pay=spelt(nodes["pay"], ","), height=spelt(nodes["height"], ""), joined=days)
    return nodes, edges.assign(weight=spelt(edges["weight"], "")), {}


def in_american(nodes, edges):
    return (
        nodes.assign(pay=nodes["pay"].map("${:,.2f}".format), joined=nodes["joined"].dt.strftime("%m/%d/%Y")),
        edges,
        {},
    )


def with_markers(nodes, edges):
    nodes = nodes.assign(label=nodes["label"].replace("", "unknown"), height=nodes["height"].fillna(-999))
    return nodes, edges, {"unlabelled": "unknown", "missing": "-999"}


SPELLINGS = [
    lambda nodes, edges: (nodes, edges, {}),
    in_capitals,
    with_point_zero,
    in_german,
    in_american,
    with_markers,
]


def as_tables(suffix, method, options=(), **arguments):
    def save(nodes, edges):
        for name, table in {"nodes": nodes, "edges": edges}.items():
            getattr(table, method)(name + suffix, index=False, **arguments)
        return {"nodes": "nodes" + suffix, "edges": "edges" + suffix, **dict(options)}

    return save


def network(nodes, edges):
    graph = nx.Graph()
    for record in nodes.astype({"joined": str}).to_dict("records"):
        graph.add_node(str(record.pop("id")), **record)
    graph.add_weighted_edges_from((str(a), str(b).removesuffix(".0"), w) for a, b, w in edges.itertuples(index=False))
    return graph


def as_graph_file(name, write):
    def save(nodes, edges):
        # GML and GEXF keep a caption under the name `label`.
        write(network(nodes.rename(columns={"label": "drink"}), edges), name)
        return {"graph": name, "label": "drink"}

    return save


def as_edge_list(nodes, edges):
    nx.write_edgelist(network(nodes, edges), "edges.txt")
    return {"nodes": nodes, "edges": "edges.txt"}


FORMATS = {
    **{suffix: as_tables(suffix, "to_csv") for suffix in (".csv", ".csv.gz", ".csv.bz2", ".csv.xz", ".csv.zip")},
    "semicolons": as_tables(".csv", "to_csv", {"encoding": "cp1252"}, sep=";", encoding="cp1252"),
    "tabs": as_tables(".tsv", "to_csv", sep="\t", encoding="utf-16"),
    "xlsx": as_tables(".xlsx", "to_excel"),
    "parquet": as_tables(".parquet", "to_parquet"),
    "json": as_tables(".json", "to_json", orient="records", date_format="iso"),
    "jsonl": as_tables(".jsonl.gz", "to_json", orient="records", date_format="iso", lines=True),
    "frames": lambda nodes, edges: {"nodes": nodes, "edges": edges},
    "apart": lambda nodes, edges: {"nodes": [nodes.iloc[:, :3], nodes.iloc[::-1, [0, 3, 4, 5]]], "edges": edges},
    "edge list": as_edge_list,
    "networkx": lambda nodes, edges: {"graph": network(nodes, edges)},
    "graphml": as_graph_file("g.graphml.gz", nx.write_graphml),
    "gexf": as_graph_file("g.gexf", nx.write_gexf),
    "gml": as_graph_file("g.gml", nx.write_gml),
    "node-link": as_graph_file(
        "g.json", lambda graph, name: Path(name).write_text(json.dumps(nx.node_link_data(graph)))
    ),
}


def contents(data):
    options = DataOptions(**data)
    graph = prepare(read_source(options), options)
    source, features = graph.source, sp.csr_array(graph.columns.for_networks()[0]).toarray().tolist()
    labels = [str(source.class_names[label]).lower() if label >= 0 else "" for label in source.labels]
    return (
        list(map(str, source.node_names)),
        labels,
        source.adjacency.toarray().tolist(),
        features,
        [*map(list, graph.split)],
    )


def assert_all_alike(reference, others):
    graphssl.fit({"name": "gcn", "epochs": 5, "refit": False}, reference, out="run")
    expected, predictions = contents(reference), graphssl.predict("run").filter(regex="^p_")
    for name, data in others:
        assert contents(data) == expected, name
        np.testing.assert_allclose(
            graphssl.predict("run", data)[predictions.columns], predictions, atol=1e-5, err_msg=name
        )
    return expected


def test_tables_and_networks():
    nodes, edges = random_tables(seed=0)

    def saved():
        for (name, save), spell in product(FORMATS.items(), SPELLINGS):
            *tables, options = spell(nodes, edges)
            yield f"{name}, {spell.__name__}", save(*tables) | options

    names, labels, adjacency, features, _ = assert_all_alike({"nodes": nodes, "edges": edges}, saved())
    assert (names, labels) == (nodes["id"].astype(str).tolist(), nodes["label"].tolist())
    assert (np.sum(adjacency), len(features[0])) == (2 * edges["weight"].sum(), 6)


def test_arrays():
    random = np.random.default_rng(1)
    x, y = random.normal(size=(SIZE, 3)).astype(np.float32), random.integers(-1, 3, SIZE)
    ends = np.array(nx.gnm_random_graph(SIZE, 90, 1).edges)
    adjacency = sp.csr_array((np.ones(90), tuple(ends.T)), shape=(SIZE, SIZE))
    parts = {f"adj_{part}": getattr(adjacency, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez("csr.npz", **parts, attr_matrix=x, labels=y)
    np.savez("listed.npz", edges=ends, node_attr=x, node_label=y.astype(float))
    scipy.io.savemat("g.mat", {"Network": adjacency, "Attributes": x, "Label": y})
    data = Data(x=torch.tensor(x), y=torch.tensor(y), edge_index=torch.tensor(ends.T))
    others = [(str(graph), {"graph": graph}) for graph in ("csr.npz", "listed.npz", "g.mat")]
    _, labels, dense, _, _ = assert_all_alike({"graph": data}, others)
    assert (labels, dense) == (
        [str(label) * (label >= 0) for label in y.tolist()],
        (adjacency + adjacency.T).toarray().tolist(),
    )
