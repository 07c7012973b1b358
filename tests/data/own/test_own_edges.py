"""What an edge table says beside its ends: direction, relations, columns and times."""

import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from graphssl import GraphDataModule
from graphssl.cli.parser import Parser
from graphssl.data.datasets import read_data_set
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_own
from graphssl.data.summary import describe
from graphssl.utils.arguments import arguments_of
from graphssl.utils.errors import GraphSSLError

NODES = "id,label\na,cat\nb,dog\nc,cat\nd,dog\n"


def rows(edges):
    return list(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True))


@pytest.mark.parametrize(
    ("edges", "flag", "is_directed"),
    [
        ("source,target\na,b\nb,c\n", None, False),
        ("source,target\na,b\nb,a\n", None, False),
        ("source,target\na,b\nb,a\nb,c\n", None, True),
        ("source,target\na,b\nb,a\nb,c\n", False, False),
        ("source,target\na,b\nb,c\n", True, True),
        ("Source,Target,Type\na,b,Directed\nb,c,Directed\n", None, True),
        ("Source,Target,Type\na,b,Directed\nb,c,Directed\n", False, False),
        ("Source,Target,Type\na,b,Undirected\nb,a,Undirected\nb,c,Undirected\n", None, False),
    ],
)
def test_a_tables_direction(read_tables, edges, flag, is_directed):
    edges = read_tables(NODES, edges, directed=flag).edges
    assert (edges.is_directed, edges.relations) == (is_directed, None)


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_few_repeats_do_not_make_a_sorted_list_directed(repeats):
    """Its direction would tell each node's place in the table, which is often sorted by class."""
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(90), "label": np.arange(90) // 30})
    pairs = np.unique(np.sort(random.integers(90, size=(300, 2))), axis=0)
    for listed, is_directed in ((pairs, False), (pairs[:, ::-1], False), (random.permuted(pairs, axis=1), True)):
        edges = pd.DataFrame(np.r_[listed, listed[:repeats, ::-1]], columns=["source", "target"])
        read = read_own(FileOptions(nodes, edges)).edges
        assert read.is_directed == is_directed == ("in the order of the nodes" not in read.direction_reason())


def test_an_undirected_edge_among_directed_ones_runs_both_ways(read_tables):
    edges = read_tables(NODES, "Source,Target,Type,Weight\na,b,Directed,2\nb,c,Undirected,3\n").edges
    assert (rows(edges), edges.weights.tolist(), edges.is_directed) == ([(0, 1), (1, 2), (2, 1)], [2, 3, 3], True)


@pytest.mark.parametrize("form", ["networkx", "graphml", "gml", "gexf", "json"])
@pytest.mark.parametrize("is_directed", [True, False])
def test_a_graph_declares_its_direction_and_has_edge_columns(write, form, is_directed):
    graph = nx.DiGraph() if is_directed else nx.Graph()
    graph.add_nodes_from([("a", {"team": "cat"}), ("b", {"team": "dog"}), ("c", {"team": "cat"})])
    graph.add_edges_from([("a", "b", {"relation": "owes", "sum": -2.5}), ("b", "c", {"relation": "pays", "sum": 4.0})])
    if form == "json":
        graph = write("g.json", json.dumps(nx.node_link_data(graph)))
    elif form != "networkx":
        getattr(nx, f"write_{form}")(graph, graph := f"g.{form}")
    edges = read_own(FileOptions(graph=graph, label="team", edge_features="sum")).edges
    assert (edges.declared_directed, edges.relations.tolist()) == (is_directed, ["owes", "pays"])
    assert edges.columns["sum"].tolist() == [-2.5, 4]


def test_relations(read_tables):
    edges = "source,target,{}\na,b,Pays\nb,c,owes\nc,d,pays\na,b,\na,b,pays\n"
    for name, option in [("relation", None), ("Type", None), ("how", "how")]:
        source = read_tables(NODES, edges.format(name), relation=option)
        assert source.edges.relations.tolist() == ["pays", "owes", "pays", "(blank)", "pays"]
        assert source.notes[-1].startswith("Merged 1 duplicate or reciprocal edge,")
    source = read_tables(NODES, edges.format("type"), relation="none")
    assert source.edges.relations is None and "Edge columns not used: type" in source.notes
    with pytest.raises(GraphSSLError, match=r"no column 'how'.* --data\.relation"):
        read_tables(NODES, edges.format("type"), relation="how")


def test_opposite_edges_of_a_directed_graph_are_no_duplicates(read_tables):
    notes = read_tables(NODES, "source,target\na,b\nb,a\nb,c\nb,c\n").notes
    assert notes[-1].startswith("Merged 1 duplicate edge,")


def test_edge_features_of_several_tables(write):
    tables = write("a.csv", "from,to,sum,via\na,b,-2,card\nb,c,,cash\n"), write("b.csv", "from,to,weight\nc,d,3\n")
    edges = read_own(FileOptions(write("n.csv", NODES), tables, edge_features="sum,via")).edges
    expected = {"sum": [-2, np.nan, np.nan], "via=card": [1, 0, 0], "via=cash": [0, 1, 0]}
    np.testing.assert_equal(edges.columns, expected)
    assert edges.weights.tolist() == [1, 1, 3]


def test_the_flag_for_edge_features_adds_up():
    (parser := Parser("fit", None)).add_settings("", "data.", arguments_of(FileOptions))
    arguments = parser.parse(["--data.edge_features", "sum", "--data.edge_features", "via"])
    assert vars(arguments) == {"data.edge_features": "sum,via"}


def test_signed_weights_are_pointed_at_edge_features(read_tables):
    edges = "source,target,weight\na,b,-1\nb,c,2\n"
    with pytest.raises(GraphSSLError, match=r"line 2: negative weight .* --data\.edge_features 'weight'"):
        read_tables(NODES, edges)
    read = read_tables(NODES, edges, edge_features="weight").edges
    assert (read.weights, read.columns["weight"].tolist()) == (None, [-1, 2])


def test_a_list_of_all_pairs_with_a_flag_is_asked_about(read_tables):
    edges = "source,target,knows\na,b,1\na,c,0\na,d,0\nb,c,1\nb,d,0\nc,d,1\n"
    with pytest.raises(GraphSSLError, match=r"every pair .* --data\.weight 'knows'"):
        read_tables(NODES, edges)
    assert read_tables(NODES, edges, weight="knows").adjacency.nnz == 6
    assert read_tables(NODES, edges, edge_features="knows").adjacency.nnz == 12


def test_a_pyg_datas_edges_are_as_given():
    data = Data(
        x=torch.tensor([[1.5], [-2], [3]]),
        y=torch.tensor([0, 1, 0]),
        edge_index=torch.tensor([[2, 0, 1, 0], [1, 0, 2, 1]]),
        edge_weight=torch.tensor([0.25, 1, 0, 7]),
        edge_attr=torch.tensor([[1, -2], [3, 4], [5, 6], [7, 8]]),
        edge_type=torch.tensor([10, 2, 2, 10]),
    )
    source = read_own(FileOptions(graph=data))
    edges = source.edges
    given = {"edge_index": edges.sources, "edge_weight": edges.weights, "x": source.attributes}
    assert edges.is_pyg and all(np.shares_memory(array, data[name].numpy()) for name, array in given.items())
    assert rows(edges) == [(2, 1), (0, 0), (1, 2), (0, 1)]
    assert (list(edges.columns), edges.columns["edge_attr_1"].dtype) == (["edge_attr_0", "edge_attr_1"], np.int64)
    assert (edges.columns["edge_attr_1"].tolist(), edges.relations.codes.tolist()) == ([-2, 4, 6, 8], [1, 0, 0, 1])
    data.edge_attr, data.edge_weight = -data.edge_weight, None
    edges = read_own(FileOptions(graph=data)).edges
    assert (edges.weights, edges.columns["edge_attr"].dtype) == (None, np.float32)


def test_the_directed_data_sets(real_data):
    source = read_data_set("chameleon_directed", str(real_data), 8)
    assert (len(source.labels), len(source.edges), source.edges.declared_directed) == (2277, 36101, True)
    assert "duplicates" in source.notes[0]


LOG = "source,target,when\na,b,2020-01-05\nb,z,2020-02-01\nb,a,2020-02-20\n"
ROWS = "id,when,label,age,split\na,2020-02-01,cat,30,train\nb,2020-02-01,dog,40,train\na,2020-03-01,dog,31,test\n"


def logged(source):
    names = source.timeline.log.names
    tables = source.timeline.log.tables.values()
    return [pair for table in tables for pair in zip(names[table.sources], names[table.targets], strict=True)]


def test_a_row_is_a_node_at_a_date_and_the_edges_are_its_log(read_tables):
    source = read_tables(ROWS, LOG, time="when", horizon=0)
    assert (source.node_names.tolist(), source.labels.tolist()) == ([*"aba"], [0, 1, 1])
    assert logged(source) == [("a", "b"), ("b", "z"), ("b", "a")]
    assert source.attributes.frame.to_dict("list") == {"age": [30, 40, 31]}
    assert source.timeline.written_dates.tolist() == ["2020-02-01", "2020-02-01", "2020-03-01"]
    assert [part.tolist() for part in source.splits[0]] == [[0, 1], [], [2]]


def test_times_may_be_pandas_dates_or_numbers_under_two_names(read_tables):
    expected = read_tables(ROWS, LOG, time="when", horizon=0)
    nodes, log = (pd.read_csv(f"{name}.csv", parse_dates=["when"]) for name in ("nodes", "edges"))
    zoned = (table.assign(when=table["when"].dt.tz_localize("UTC")) for table in (nodes, log))
    typed = read_own(FileOptions(*zoned, time="when", horizon=0))
    assert (typed.fingerprint, typed.timeline.written_dates.dtype.kind) == (expected.fingerprint, "M")
    nodes, log = nodes.assign(when=[2, 2, 3]), log.drop(columns="when").assign(step=[1, 2, 2.5])
    (table,) = read_own(FileOptions(nodes, log, time="when,step", horizon=0)).timeline.log.tables.values()
    assert table.times.tolist() == [1, 2, 2.5]


def test_arrays_may_be_timed():
    np.savez("g.npz", y=[0, 1, 0], seen=[5, 5, 9], edge_index=[[0, 1], [1, 2]], made=[1, 7])
    source = read_own(FileOptions(graph="g.npz", time="seen,made", horizon=1))
    assert (source.timeline.times.tolist(), logged(source)) == ([5, 5, 9], [(0, 1), (1, 2)])


@pytest.mark.parametrize(
    ("pay", "expected"),
    [
        ("a,2020-02-01,5\nb,2020-02-01,6\na,2020-03-01,7\nb,2020-03-01,8\n", [5, 6, 7, 8]),
        ("a,2020-01-01,4\na,2020-01-20,5\nb,2020-02-02,6\na,2020-03-01,7\n", [5, np.nan, 7]),
    ],
)
def test_timed_tables_are_joined_by_date_or_else_by_their_latest_values(write, pay, expected):
    others = write("b.csv", "id,town\nb,Rye\na,Ely\n"), write("c.csv", f"id,when,pay\n{pay}")
    source = read_own(FileOptions([others[0], write("a.csv", ROWS), others[1]], time="when", horizon=0))
    assert source.attributes.frame["town"].tolist()[:3] == ["Ely", "Rye", "Ely"]
    np.testing.assert_equal(source.attributes.frame["pay"].to_numpy(), expected)
    assert [part.tolist() for part in source.splits[0]] == [[0, 1], [], [2]]


@pytest.mark.parametrize("edges", [LOG, "source,target,timestamp\na,b,1577836800\n", "from,to,date\na,b,20200131\n"])
def test_dated_edges_are_asked_about(read_tables, edges):
    with pytest.raises(GraphSSLError, match=r"holds dates, .* --data\.time none"):
        read_tables(NODES + "z,cat\n", edges)
    assert read_tables(NODES + "z,cat\n", edges, time="none").timeline is None


def test_pandas_dates_on_edges_are_asked_about_before_ids_that_recur():
    nodes, log = (pd.read_csv(io.StringIO(text), parse_dates=["when"]) for text in (ROWS, LOG))
    with pytest.raises(GraphSSLError, match="column 'when' holds dates"):
        read_own(FileOptions(nodes, log))


def test_ids_that_recur_are_pointed_at_time(read_tables):
    with pytest.raises(GraphSSLError, match=r"duplicate id 'a'.* name the dates with --data\.time"):
        read_tables(ROWS)


def test_a_slip_in_an_id_adds_no_node_unasked(read_tables):
    log = LOG + "A,b,2020-01-06\n"
    with pytest.raises(GraphSSLError, match="line 5: 'A' has no row, but 'a' has"):
        read_tables(ROWS, log, time="when", horizon=0)
    assert "A" in read_tables(ROWS, log, time="when", horizon=0, unknown_nodes="add").timeline.log.names


def test_a_time_of_day_or_a_duration_is_no_date(read_tables):
    assert read_tables(NODES, "source,target,at,time\na,b,10:30,25\n").timeline is None


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, LOG, "nodes.csv has no column 'when' to say when each row's prediction is made"),
        (ROWS.replace("when", "day"), LOG, "nodes.csv has no column 'when' to say when"),
        (ROWS, "source,target,sent,paid\na,b,2020-01-01,2020-01-09\n", "which of the columns 'sent' and 'paid'"),
        (ROWS, "source,when,amount\na,2020-01-01,9.5\n", "has the column 'source', but none for the other end"),
        (ROWS + "b,,cat,1,test\n", LOG, "line 5: the time in column 'when' is missing"),
        (ROWS, LOG + "a,b,soon\n", "line 5: 'soon' in column 'when' is not a date"),
        (ROWS + "a,1 Mar 2020,cat,1,test\n", LOG, "line 5: duplicate id 'a' in column 'id' at one time"),
        (ROWS, "source,target,when\na,b,2019\n", "holds numbers, but the other times are dates"),
        (ROWS, "source,target,when\np,q,2019-01-01\n", "unknown node 'p'.* too many to add"),
    ],
)
def test_bad_times_get_a_message(read_tables, nodes, edges, message):
    with pytest.raises(GraphSSLError, match=message):
        read_tables(nodes, edges, time="when", horizon=0)


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "line"),
    [
        (NODES, "source,target\na,b\nb,a\nb,c\n", {"edge_noise": 0.5}, "directed (1 of 2 pairs are listed both ways;"),
        (NODES, "id,film_id\na,1\nb,2\n", {"kinds": True}, "undirected (every edge joins two kinds of node;"),
    ],
)
def test_the_summary_says_what_settled_direction(write, nodes, edges, options, line):
    graph = GraphDataModule((write("n.csv", nodes), write("e.csv", edges)), **options).graph
    assert f"Edges are {line}" in "".join(describe(graph))


@pytest.mark.parametrize(("mark", "given"), [("-", "-"), (" and ", " and "), ("\t", "\\t")])
def test_a_given_separator_holds_for_the_files_that_have_it(read_tables, mark, given):
    usual = "source,target\na,b\nb,c\n"
    assert (
        read_tables(NODES, usual.replace(",", mark), separator=given).fingerprint
        == read_tables(NODES, usual).fingerprint
    )
