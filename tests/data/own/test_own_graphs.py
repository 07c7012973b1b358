import json

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_new, read_own
from graphssl.utils.errors import GraphSSLError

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
    assert source.node_names.tolist() == ["007", "Zoë", "NA"]
    assert (source.class_names, source.labels.tolist()) == ([2, 10], [1, 0, -1])
    assert source.adjacency.toarray().tolist() == ADJACENCY
    encoder = Encoder.fit(source.attributes, np.arange(3))
    assert (encoder.roles[0].names, encoder.categories) == (["age"], {})
    new = read_new(FileOptions(graph=network, label="topic"), encoder)[0]
    assert new.node_names.tolist() == source.node_names.tolist()
    np.testing.assert_array_equal(new.attributes.frame["age"], [1.5, 2.5, np.nan])


def test_vectors_and_masks_on_nodes(network):
    for position, attributes in enumerate(network.nodes.values()):
        attributes.update(x=np.array([position, -1.0]), train_mask=True)
    source = read(network, label="topic", ignore="age")
    assert source.attributes.frame.to_dict("list") == {"x_0": [0, 1, 2], "x_1": [-1, -1, -1]}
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
    assert source.node_names.tolist() == ["a", "b", "c"]
    assert (source.class_names, source.labels.tolist()) == (["cat", "dog"], [1, 0, -1])
    assert source.adjacency.toarray().tolist() == ADJACENCY
    assert source.attributes.toarray().tolist() == COUNTS
    assert "Arrays not used: metadata (pickled)" in source.notes
    assert read(npz(attr_data=[1, -2])).attributes.tolist() == [[1, 0], [0, -2], [0, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.array([0, 1, None])}, "'labels' is a pickled object"),
        ({"labels": [0, 1]}, "2 values for 3 nodes"),
        ({"labels": np.ones((3, 2))}, "no two different labels"),
        ({"adj_indices": [1, 9]}, "Cannot read"),
        ({"adj_data": [1, -1]}, "edge 1: negative weight -1"),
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
    assert source.node_names.tolist() == [0, 1, 2]
    assert (source.class_names, source.labels.tolist()) == ([2, 10], [1, 0, -1])
    assert [part.tolist() for part in source.splits[0]] == [[0, 1], [], []]
    assert (source.adjacency.toarray().tolist(), source.attributes.tolist()) == (ADJACENCY, COUNTS)
    assert read_new(FileOptions(graph=Data(x=data.x)), Encoder.fit(np.eye(2), np.arange(2)))[0].adjacency.nnz == 0
    data.x = data.x.to_sparse()
    assert read(data).attributes.toarray().tolist() == COUNTS
    data.x = None
    assert read(data).attributes is None
    data.edge_index[0, 0] = 7
    with pytest.raises(GraphSSLError, match="edge 0: unknown node '7'"):
        read(data)
    with pytest.raises(GraphSSLError, match="Cannot read a list"):
        read([data])


def test_pyg_fields_under_other_names_are_used_or_named():
    import torch
    from torch_geometric.data import Data

    data = Data(
        feat=torch.tensor(COUNTS),
        edge_index=torch.tensor([[0, 1], [1, 2]]),
        edge_attr=torch.tensor([[3.0], [1.0]]),
        y=torch.tensor([[0], [1], [1]]),
        train_idx=torch.tensor([0, 2]),
        test_idx=torch.tensor([1]),
    )
    source = read(data)
    assert (source.attributes.tolist(), source.labels.tolist()) == (COUNTS, [0, 1, 1])
    assert [part.tolist() for part in source.splits[0]] == [[0, 2], [], [1]]
    assert "use --data.weight edge_attr" in "".join(source.notes)
    assert "Arrays not used: edge_attr" in read(data, edge_features="none").notes
    assert read(data, weight="edge_attr").adjacency.toarray().tolist() == ADJACENCY
    assert read(data, ignore="train_idx,test_idx").splits == ()


def test_a_pyg_dataset_of_one_graph_with_several_splits():
    import torch
    from torch_geometric.data import Data, InMemoryDataset

    class Village(InMemoryDataset):
        def __init__(self, graphs):
            super().__init__()
            self.data, self.slices = self.collate(graphs)

    data = Data(
        x=torch.eye(4),
        edge_index=torch.tensor([[0], [1]]),
        y=torch.tensor([0, 1, 1, 0]),
        train_mask=torch.tensor([[1, 1], [1, 0], [0, 1], [0, 0]]).bool(),
        test_mask=torch.tensor([0, 0, 0, 1]).bool(),
    )
    source = read(Village([data]))
    assert source.name == "Village"
    assert [(split.train.tolist(), split.test.tolist()) for split in source.splits] == [([0, 1], [3]), ([0, 2], [3])]
    with pytest.raises(GraphSSLError, match="holds 2 graphs"):
        read(Village([data, data]))


def test_the_layout_of_the_heterophily_benchmark():
    train = np.array([[1, 1, 0], [1, 0, 1], [1, 1, 1]], bool)
    arrays = {"node_features": COUNTS, "node_labels": [0, 1, 1], "edges": [[0, 1], [0, 2]]}
    np.savez("g.npz", **arrays, train_masks=train, val_masks=np.zeros_like(train), test_masks=~train)
    source = read("g.npz")
    assert [split.test.tolist() for split in source.splits] == [[2], [1], []]
    assert source.attributes.tolist() == COUNTS
    assert source.adjacency.toarray().tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]


def test_negative_labels_of_arrays_can_be_classes(npz):
    assert "Taken as unlabelled: 1 negative label" in " ".join(read(npz()).notes)
    assert read(npz(), labels_are_classes=True).class_names == [-1, 0, 1]
    assert read(npz(labels=[1, -1, 1])).class_names == [-1, 1]


def test_a_marker_in_a_matrix_must_be_explained(npz):
    with pytest.raises(GraphSSLError, match="node 1: -999 stands apart in the features"):
        read(npz(attr_data=[1, -999]))
    for marker in (-999, 99):
        features = read(npz(attr_data=[1, marker]), missing=marker).attributes
        np.testing.assert_array_equal(features, [[1, 0], [0, np.nan], [0, 0]])


def test_arrays_need_no_edges_and_may_spell_out_their_split():
    np.savez("g.npz", x=COUNTS, y=[0, 1, 1], split=["train", "train", "test"])
    source = read("g.npz")
    assert (source.has_edge_table, source.splits[0].test.tolist()) == (False, [2])


def test_an_edge_index_may_have_a_pair_per_row():
    np.savez("g.npz", edge_index=[[0, 1], [1, 2], [2, 1]], edge_weight=[3, 1, 1], y=[0, 1, 1])
    assert read("g.npz").adjacency.toarray().tolist() == ADJACENCY


def node(key, inner="", /, **data):
    cells = "".join(f'<data key="{name}">{value}</data>' for name, value in data.items())
    return f'<node id="{key}">{cells}{inner}</node>'


def graphml(*elements):
    """No key is declared, as in Neo4j's exports."""
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph>{"".join(elements)}</graph></graphml>'


TWO_NODES = node("a", label="cat") + node("b", label="dog")


@pytest.mark.parametrize("name", ["g.graphml", "g.gml"])
def test_nested_nodes_keep_their_attributes_and_edges(write, name):
    group = node("group", f'<graph>{node("c", label="eel")}<edge source="c" target="a"/></graph>')
    source = read(write(name, graphml(TWO_NODES, node("d", label="cat"), group)))
    assert dict(zip(source.node_names.tolist(), source.labels, strict=True)) == {
        "a": 0,
        "b": 1,
        "d": 0,
        "group": -1,
        "c": 2,
    }
    assert source.adjacency[0, 4] == 1


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (node("a", label="dog"), "duplicate id 'a'"),
        ('<edge source="a" target="z"/>', "edge a to z: unknown node 'z'"),
        ("</graph><graph>", "exactly one graph"),
        ("<hyperedge/>", "hyperedges"),
        (node("c", '<data key="age">2</data>', age=1), "several values of 'age'"),
    ],
)
def test_a_graph_file_is_checked_like_tables(write, extra, message):
    with pytest.raises(GraphSSLError, match=message):
        read(write("g.graphml", graphml(TWO_NODES, extra)))


def test_attributes_called_id_and_source_overwrite_nothing(write):
    nodes = node("n0", id="Al", label="x") + node("n1", id="Bo", label="y")
    source = read(
        write("g.graphml", graphml(nodes, '<edge source="n0" target="n1"><data key="source">web</data></edge>'))
    )
    assert (source.node_names.tolist(), source.adjacency.nnz) == (["Al", "Bo"], 2)


def test_the_graphs_own_attributes_are_named(write):
    source = read(write("g.graphml", graphml('<data key="year">1977</data>', TWO_NODES)))
    assert "Attributes of the graph not used: year" in source.notes


def test_gephis_gexf(write):
    nodes = "".join(
        f'<node id="{key}" label="Caption {key}"><viz:color r="{key}"/><attvalues><attvalue for="0" value="{team}"/>'
        f'<attvalue for="1" value="[{key}, 0.5]"/></attvalues></node>'
        for key, team in enumerate(["cat", "dog"])
    )
    text = f"""<gexf xmlns="http://www.gexf.net/1.3" xmlns:viz="http://www.gexf.net/1.3/viz"><graph>
        <attributes class="node"><attribute id="0" title="label" type="string"/>
        <attribute id="1" title="v" type="listfloat"/></attributes>
        <nodes>{nodes}</nodes><edges><edge id="0" source="0" target="1" weight="2.0"/></edges></graph></gexf>"""
    source = read(write("g.gexf", text))
    assert (source.class_names, source.adjacency[0, 1]) == (["cat", "dog"], 2)
    assert source.attributes.frame.to_dict("list") == {"v_0": [0, 1], "v_1": [0.5, 0.5]}


def dynamic_gexf(values="", edge=""):
    nodes = "".join(f'<node id="{key}" label="{key}"><attvalues>{values}</attvalues></node>' for key in "pq")
    return f"""<gexf><graph mode="dynamic"><attributes class="node"><attribute id="0" title="rank"/></attributes>
        <nodes>{nodes}</nodes><edges><edge source="p" target="q">{edge}</edge></edges></graph></gexf>"""


def test_an_attribute_that_changes_with_time_can_be_ignored(write):
    path = write("g.gexf", dynamic_gexf('<attvalue for="0" value="1" end="3"/><attvalue for="0" value="2" start="3"/>'))
    with pytest.raises(GraphSSLError, match="node p: the attribute 'rank' changes with time"):
        read(path)
    assert read(path, ignore="rank").attributes is None


@pytest.mark.parametrize(
    ("edge", "weight"),
    [
        ('<spells><spell start="2021-05-01"/><spell start="2022-05-01"/></spells>', 1),
        (
            '<attvalues><attvalue for="weight" value="2" start="2021-05-01"/>'
            '<attvalue for="weight" value="5" start="2022-05-01"/></attvalues>',
            5,
        ),
    ],
)
def test_each_spell_of_an_edge_is_a_dated_edge(write, edge, weight):
    path = write("g.gexf", dynamic_gexf(edge=edge))
    with pytest.raises(GraphSSLError, match="column 'start' holds dates"):
        read(path)
    source = read(path, time="none")
    assert (len(source.edges), source.adjacency[0, 1]) == (2, weight)


def test_gml_numbers_as_igraph_writes_them(write):
    nodes = 'node [ id 0 team "a 1e5 NaN " p 1e-05 ] node [ id 1 team "b" p NaN ] node [ id 2 team "b" p -2E+3 ]'
    source = read(write("g.gml", f"graph [ {nodes} ]"), label="team")
    np.testing.assert_array_equal(source.attributes.frame["p"], [1e-5, np.nan, -2000])
    assert source.class_names == ["a 1e5 NaN", "b"]


@pytest.mark.parametrize("style", ["cytoscape", "graphology"])
def test_json_that_wraps_its_attributes(write, style):
    nodes = {"p": {"team": "a", "x": 1, "y": 2, "size": 3}, "q": {"team": "b", "x": 4, "y": 5, "size": 6}}
    graph = {
        "nodes": [{"key": key, "attributes": fields} for key, fields in nodes.items()],
        "edges": [{"key": "e0", "source": "p", "target": "q", "attributes": {"weight": 4}}],
        "options": {"type": "directed"},
    }
    if style == "cytoscape":
        nx.set_node_attributes(network := nx.DiGraph([("p", "q", {"weight": 4})]), nodes)
        graph = nx.cytoscape_data(network)
    source = read(write("g.json", json.dumps(graph)), label="team", ignore="name,value" * (style == "cytoscape"))
    assert (source.node_names.tolist(), source.adjacency[0, 1], source.attributes) == (["p", "q"], 4, None)
    assert source.edges.is_directed


def test_one_hot_rows_of_nan_are_unlabelled(npz):
    assert read(npz(labels=[[0, 1], [np.nan, np.nan], [1, 0]])).labels.tolist() == [1, -1, 0]


def test_edges_that_may_count_from_1_get_a_warning():
    np.savez("g.npz", edge_index=[[1, 2, 1], [2, 3, 3]], y=[0, 1, 1, 0])
    assert any(note.startswith("Warning: node 0 is in no edge") for note in read("g.npz").notes)


def test_networkxs_integer_keys_stay_integers():
    nx.set_node_attributes(graph := nx.Graph([(5, 3)]), {5: True, 3: False}, "label")
    source = read(graph)
    assert (source.node_names.tolist(), source.class_names, source.adjacency.nnz) == ([5, 3], [False, True], 2)


def test_d3_links_nodes_by_position(write):
    text = '{"nodes": [{"name": "Al", "label": 1}, {"name": "Bo", "label": 2}], "links": [{"source": 1, "target": 0}]}'
    source = read(write("g.json", text), id="name")
    assert (source.node_names.tolist(), source.adjacency.nnz) == (["Al", "Bo"], 2)


def test_links_by_name_ask_for_the_column_of_names(write):
    nodes = [{"name": "Al", "label": 1}, {"name": "Bo", "label": 2}]
    path = write("g.json", json.dumps({"nodes": nodes, "links": [{"source": "Al", "target": "Bo"}]}))
    with pytest.raises(GraphSSLError, match=r"no column 'id'\. Its columns are: name, label"):
        read(path)
    assert read(path, id="Name").adjacency.nnz == 2


def test_a_table_is_a_drawing_only_with_colour_codes(read_tables):
    nodes = "id,label,x,y,size,color\n1,a,1,2,3,{}\n2,b,4,5,6,{}\n"
    assert list(read_tables(nodes.format("red", "tan")).attributes.frame) == ["x", "y", "size", "color"]
    assert read_tables(nodes.format("#ff0000", "#d2b48c")).attributes is None


def test_a_drawing_is_left_out_but_coordinates_alone_are_not(network):
    for place, attributes in enumerate(network.nodes.values()):
        attributes.update(x=place, y=-place, color=f"#00000{place}")
    assert list(read(network, label="topic").attributes.frame) == ["age", "x", "y"]
    for place, attributes in enumerate(network.nodes.values()):
        attributes.update(r=place, g=0, b=0, size=10)
    source = read(network, label="topic", keep="size")
    assert list(source.attributes.frame) == ["age", "size"]
    assert "Left out, part of a drawing (--data.keep keeps it): x, y, color, r, g, b" in source.notes
