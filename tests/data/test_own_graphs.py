import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from graphssl.data.encoding import fit_encoder
from graphssl.data.options import FileOptions
from graphssl.data.own import read_new, read_own
from graphssl.errors import GraphSSLError

ADJACENCY = [[0, 3, 0], [3, 0, 1], [0, 1, 0]]
COUNTS = [[1, 0], [0, 2], [0, 0]]


def read(graph, **options):
    return read_own(FileOptions(graph=graph, **options))


@pytest.fixture
def network():
    graph = nx.DiGraph()
    graph.add_node("007", topic=10, age=1.5)
    graph.add_node("Zoë", topic=2, age=2.5)
    graph.add_node("NA")
    graph.add_edges_from([("007", "Zoë", {"weight": 2.0}), ("Zoë", "007", {"weight": 3.0}), ("NA", "Zoë")])
    return graph


@pytest.mark.parametrize("form", ["networkx", "graphml", "gml", "gexf"])
def test_networks(network, form, tmp_path):
    if form != "networkx":
        getattr(nx, f"write_{form}")(network, path := tmp_path / f"g.{form}")
        network = path
    source = read(network, label="topic")
    assert source.node_names == ["007", "Zoë", "NA"]
    assert (source.class_names, source.labels.tolist()) == (["2", "10"], [1, 0, -1])
    assert source.adjacency.toarray().tolist() == ADJACENCY
    encoder = fit_encoder(source.attributes, np.arange(3))
    assert (encoder["continuous"]["names"], encoder["categories"]) == (["age"], {})
    new = read_new(FileOptions(graph=network, label="topic"), encoder)
    assert new.node_names == source.node_names
    np.testing.assert_array_equal(new.attributes["age"], [1.5, 2.5, np.nan])


def test_vectors_and_masks_on_nodes(network):
    for position, attributes in enumerate(network.nodes.values()):
        attributes.update(x=np.array([position, -1.0]), train_mask=True)
    source = read(network, label="topic", ignore="age")
    assert source.attributes.to_dict("list") == {"x_0": [0, 1, 2], "x_1": [-1, -1, -1]}
    assert source.splits[0].train.tolist() == [0, 1]


def test_gml_may_repeat_an_edge(tmp_path):
    nodes = 'node [ id 0 label "a" ] node [ id 1 label "b" ]'
    (path := tmp_path / "g.gml").write_text(f"graph [ {nodes} {'edge [ source 0 target 1 ] ' * 2}]")
    source = read(path)
    assert (source.class_names, source.adjacency.toarray().tolist()) == (["a", "b"], [[0, 1], [1, 0]])


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf", "npz", "pickle"])
def test_a_damaged_file_gets_a_message(suffix, tmp_path):
    (path := tmp_path / f"g.{suffix}").write_text("<graph [")
    with pytest.raises(GraphSSLError, match=path.name):
        read(path)


@pytest.fixture
def npz(tmp_path):
    def npz(**changes):
        arrays = {"labels": np.array([1, 0, -1])}
        for name, dense in {"adj": np.triu(ADJACENCY), "attr": np.array(COUNTS)}.items():
            matrix = sp.csr_array(dense)
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
        np.savez(tmp_path / "g.npz", **arrays | changes)
        return tmp_path / "g.npz"

    return npz


def test_npz(npz):
    source = read(npz(node_names=["a", "b", "c"], class_names=["cat", "dog"], metadata={"pickled": 1}))
    assert source.node_names == ["a", "b", "c"]
    assert (source.class_names, source.labels.tolist()) == (["cat", "dog"], [1, 0, -1])
    assert source.adjacency.toarray().tolist() == ADJACENCY
    assert source.attributes.toarray().tolist() == COUNTS
    assert "Not loaded, because it is pickled: metadata" in source.notes
    assert read(npz(attr_data=[1, -2])).attributes.tolist() == [[1, 0], [0, -2], [0, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.array([0, 1, None])}, "'labels' is a pickled object"),
        ({"labels": [0, 1]}, "2 values for 3 nodes"),
        ({"labels": np.ones((3, 2))}, "several classes"),
        ({"adj_indices": [1, 9]}, "Cannot read"),
        ({"adj_data": [1, -1]}, "edge 1 to 2 has a negative"),
        ({"attr_data": [1, np.inf]}, "node 1: a feature is infinite"),
    ],
)
def test_bad_npz(npz, change, message):
    with pytest.raises(GraphSSLError, match=message):
        read(npz(**change))


def test_pyg_data():
    import torch
    from torch_geometric.data import Data

    data = Data(
        x=torch.tensor(COUNTS).float(),
        edge_index=torch.tensor([[0, 1], [1, 2]]),
        edge_weight=torch.tensor([3.0, 1.0]),
        y=torch.tensor([10, 2, -1]),
        train_mask=torch.tensor([True, True, False]),
        test_mask=torch.tensor([False, False, True]),
    )
    source = read(data)
    assert source.node_names == ["0", "1", "2"]
    assert (source.class_names, source.labels.tolist()) == (["2", "10"], [1, 0, -1])
    assert [part.tolist() for part in source.splits[0]] == [[0, 1], [], []]
    assert (source.adjacency.toarray().tolist(), source.attributes.tolist()) == (ADJACENCY, COUNTS)
    assert read_new(FileOptions(graph=Data(x=data.x)), {"kind": "counts", "width": 2}).adjacency.nnz == 0
    data.x = data.x.to_sparse()
    assert read(data).attributes.toarray().tolist() == COUNTS
    data.x = None
    assert read(data).attributes is None
    data.edge_index[0, 0] = 7
    with pytest.raises(GraphSSLError, match="edge 7 to 1 names an unknown node"):
        read(data)
    with pytest.raises(GraphSSLError, match="Cannot read a list"):
        read([data])
