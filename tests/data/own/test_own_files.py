"""How files are opened, and how their tables fit together."""

import gzip
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import graphssl
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_own
from graphssl.data.own.cells.spelling import positions
from graphssl.data.own.formats.table_files import read_table
from graphssl.utils.errors import GraphSSLError

NODES = "id,label\n1,cat\n2,dog\n3,cat\n4,dog\n"
PATH = [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]]


def convert(**options):
    """Run the conversion that the refusal of these options offers."""
    with pytest.raises(GraphSSLError) as refusal:
        read_own(FileOptions(**options))
    exec(re.search("`(.*)`", refusal.value.message)[1], {"m": options.get("edges")})


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "thé"), ("cp1250", "żółw"), ("shift_jis", "お茶")])
def test_another_encoding_must_be_named(read_tables, encoding, word):
    nodes = NODES.replace("dog", word).encode(encoding)
    with pytest.raises(GraphSSLError, match=r"line 3: '2,.* --data\.encoding cp1252"):
        read_tables(nodes)
    assert word in read_tables(nodes, encoding=encoding).class_names


def test_a_named_encoding_never_garbles_utf_8(read_tables):
    mixed = "id,label\n1,thé\n".encode("cp1252") + "2,thé\n3,ale\n".encode()
    with pytest.raises(GraphSSLError, match="line 3 is in UTF-8, not cp1252"):
        read_tables(mixed, encoding="cp1252")
    assert "thé" in read_tables(NODES.replace("dog", "thé").encode("utf-8-sig"), encoding="cp1252").class_names
    # In this code page, the bytes of the Ukrainian for "no" happen to be valid UTF-8.
    answers = NODES.replace("cat", "Так").replace("dog", "\u041d\u0456")
    assert read_tables(answers.encode("cp1251"), encoding="cp1251").class_names == ["\u041d\u0456", "Так"]
    with pytest.raises(GraphSSLError, match="line 3 is in UTF-8, not cp1252"):
        read_tables(NODES.replace("dog", "茶"), encoding="cp1252")
    with pytest.raises(GraphSSLError, match="'western' is no text encoding"):
        read_tables(NODES, encoding="western")


@pytest.mark.parametrize(
    "edges",
    [
        "who,whom\n1,2\n2,3\n3,4\n",
        "node,node\n1,2\n2,3\n3,4\n",
        "Person.id|Person.id|how\n1|2|x\n2|3|y\n3|4|x\n",
        "year,From,To\n9,1,2\n9,2,3\n9,3,4\n",
        ",a,b\n0,1,2\n1,2,3\n2,3,4\n",
        "1 2 {'weight': np.float64(1.0)}\n2 3 {}\n3 4 {}\n",
        "note,dstNodeId,srcNodeId\nx,2,1\ny,3,2\nz,4,3\n",
        "amount,giver,note,taker\n1999,1,x,2\n1998,2,y,3\n1999,3,z,4\n",
        "u,v,stars\n1,2,1\n2,3,1\n3,4,1\n",
        "a,weight,b\n1,1,2\n2,1,3\n3,1,4\n",
        "source,target\n1,2.0\n2,3.0\n3.0,4\n",
        "1 2 {}\n2 3 {'weight': 1, 'kind': 'old pal'}\n3 4 {}\n",
    ],
)
def test_edge_tables_that_need_no_flag(read_tables, edges):
    assert read_tables(NODES, edges).adjacency.toarray().tolist() == PATH


@pytest.mark.parametrize(
    "nodes",
    [
        "label,node_id\na,0\nb,1\na,2\nb,3\n",
        "age,personId,label\n31,3,a\n32,2,b\n33,1,a\n34,0,b\n",
        "ids,label\n0,a\n1,b\n2,a\n3,b\n",
        ",label,name\n0,a,Al\n1,b,Bo\n2,a,Cy\n3,b,Di\n",
        ",node_id,label\n0,0,a\n1,1,b\n2,2,a\n3,3,b\n",
        "label,age\na,31\nb,32\na,33\nb,34\n",
    ],
)
def test_the_only_choice_of_ids_needs_no_flag(read_tables, stored_encoder, nodes):
    source = read_tables(nodes, edges := "src_id,dst_id\n0,1\n1,2\n2,3\n")
    assert (source.adjacency.toarray().tolist(), sorted(source.node_names.astype(int))) == (PATH, [0, 1, 2, 3])
    assert read_tables(nodes, edges, stored_encoder(source)).node_names.tolist() == source.node_names.tolist()


def test_a_frames_own_row_numbers_are_its_ids():
    nodes = pd.DataFrame({"label": [*"abab"]}, index=[3, 2, 1, 0])
    edges = pd.DataFrame({"source": [0], "target": [1]})
    for options in ({}, {"id": "none"}):
        source = read_own(FileOptions(nodes, edges, **options))
        assert (source.node_names.tolist(), source.adjacency[2, 3]) == ([3, 2, 1, 0], 1)


def test_rs_exponent_is_a_whole_number(read_tables):
    source = read_tables("id,label\n2e+05,a\n1100000,b\n", "a,b\n200000,1.1e+06\n")
    assert (source.node_names.tolist(), source.adjacency.nnz) == (["200000", "1100000"], 2)


def test_edges_as_numpy_saves_them(write):
    np.savetxt("edges.txt", [[0, 1], [1, 2], [2, 3]])
    nodes = write("nodes.csv", "id,label\n0,a\n1,b\n2,a\n3,b\n")
    assert read_own(FileOptions(nodes, "edges.txt", edges_header=False)).adjacency.toarray().tolist() == PATH


def test_a_files_first_bytes_tell_its_format(write):
    nodes = pd.read_csv(write("n.csv", NODES))
    nodes.to_excel("n.xlsx", index=False)
    contents = {
        "n.parquet.gzip": nodes.to_parquet(compression="gzip"),
        "n.parquet.gz": gzip.compress(nodes.to_parquet()),
        "part-00000": nodes.to_parquet(),
        "n.csv.gzip": gzip.compress(NODES.encode()),
        "n.xls": Path("n.xlsx").read_bytes(),
    }
    expected = read_own(FileOptions("n.csv")).fingerprint
    assert {read_own(FileOptions(write(name, data))).fingerprint for name, data in contents.items()} == {expected}


def test_an_unusual_separator_yields_to_a_usual_one_and_to_quotes(write):
    def rows(text, header=False):
        return np.column_stack(list(read_table(write("t.dat", text), ["id"], header).columns.values())).tolist()

    assert rows("1::Up::Comedy|Drama\n2::Fly, The::Horror\n")[1] == ["2", "Fly, The", "Horror"]
    assert rows("std::map std::set\nio::read std::map\n")[1] == ["io::read", "std::map"]
    assert rows('id:at\n1:"10:30"\n', header=True) == [["1", "10:30"]]


def test_the_headers_last_name_may_stand_for_a_vector(read_tables):
    nodes = "id,label,list_of_features\n1,a,0.5,1,-2e-1\n2,b,0,3,4\n"
    assert read_tables(nodes).attributes.frame.to_numpy().tolist() == [[0.5, 1, -0.2], [0, 3, 4]]
    with pytest.raises(GraphSSLError, match="Add 2 names to the header"):
        read_tables(nodes.replace("list_of_features", "pay"))


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    (folder := tmp_path / "people.parquet").mkdir()
    (folder / "_SUCCESS").touch()
    for part in (0, 1):
        pd.DataFrame({"id": [part, part + 2], "label": [*"ab"]}).to_parquet(folder / f"part-{part}.parquet")
    assert read_own(FileOptions(folder)).node_names.tolist() == [0, 2, 1, 3]


def test_a_workbooks_edges_may_be_from_and_to():
    with pd.ExcelWriter("book.xlsx") as writer:
        pd.DataFrame({"id": [*"pqrs"], "label": [*"abab"]}).to_excel(writer, sheet_name="People", index=False)
        pd.DataFrame({"From": [*"pqr"], "To": [*"qrs"]}).to_excel(writer, sheet_name="Links", index=False)
    assert read_own(FileOptions("book.xlsx", "book.xlsx")).adjacency.toarray().tolist() == PATH


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([10, 2, 10], [2, 10]),
        (pd.array([10, 2, None], "Int64"), [2, 10]),
        (pd.Categorical([10, 2, None]), [2, 10]),
        ([1.0, 0.0, np.nan], [0, 1]),
        ([1.5, 0.5, np.nan], [0.5, 1.5]),
        ([True, False, True], [False, True]),
        ([True, False, None], [False, True]),
        (["10", "2", None], ["2", "10"]),
    ],
)
def test_ids_and_classes_keep_their_types(labels, classes):
    source = read_own(FileOptions(pd.DataFrame({"id": [7, 2**60 + 1, 5], "label": labels})))
    assert (source.node_names.dtype, source.node_names.tolist()) == (np.int64, [7, 2**60 + 1, 5])
    assert [(type(name), name) for name in source.class_names] == [(type(name), name) for name in classes]
    assert source.labels[:2].tolist() == [1, 0]


def test_an_integer_id_is_the_same_node_as_its_text(write):
    source = read_own(
        FileOptions(pd.DataFrame({"id": range(1, 5), "label": ["cat", "dog"] * 2}), write("e.csv", "a,b\n1,2\n"))
    )
    assert source.fingerprint == read_own(FileOptions(write("n.csv", NODES), "e.csv")).fingerprint
    assert positions(source.node_names, ["4", "04", "2.0"]).tolist() == [3, -1, 1]
    assert positions(["7", "007"], np.array([7, 8])).tolist() == [0, -1]


def test_nodes_need_no_edge_table(read_tables):
    source = read_tables(NODES)
    assert (source.has_edge_table, source.adjacency.shape, source.adjacency.nnz) == (False, (4, 4), 0)
    assert read_tables(NODES, "source,target\n").has_edge_table


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "message"),
    [
        (NODES, "% sym unweighted\n% 3 4 4\n1 2\n2 3\n", {}, "looks like an edge"),
        (NODES + "Source: our survey\n", None, {}, "line 6: .* Delete the line if it is a remark"),
        ("id/label\n1/a\n2/b\n", None, {}, "no separator was found in 'id/label'"),
        (NODES, "1,2\n2,3\n", {}, "looks like an edge. Use --data.edges_header false"),
        (NODES, "source,target\n1,2\n", {"edges_header": False}, "line 1: 'source' .* --data.edges_header true"),
        (NODES, None, {"header": False}, "line 1: 'id' looks like part of a header. Use --data.header true"),
        ("who,team\n1,a\n2,b\n", None, {"header": False}, "'who' looks like part of a header"),
        ("p 1 1 a\nq 0 1 b\nr 1 0 a\ns 0 0 b\n", None, {}, "use --data.header false"),
        ("p 1 1 a\nq 0 1 b\nr 1 0 a\ns 0 0 b\n", None, {"header": False}, "Column 4 may hold classes"),
        ("1 1 1 a\n2 0 1 b\n3 1 0 a\n4 0 0 b\n", "2 3\n3 4\n", {}, "use --data.header false"),
        ("who,team\np,a\nq,b\nr,a\ns,b\n", None, {"header": False}, "line 1: no other node has the label 'team'"),
        (NODES, "1 2 3 4 1\n2 3 4 1 3\n", {"edges_header": False}, "names nodes in all its 5 columns"),
        (NODES + "2.0,dog\n", None, {}, "duplicate id '2.0' .* --data.exact true"),
        (NODES, "a,b\n1,2.0\n", {"exact": True}, "unknown node '2.0'"),
        (NODES, "a,b\n1,002\n2,3\n", {}, "There is a node '2', but ids are exact"),
        (NODES, "a,b\n0,1\n1,2\n2,3\n", {"unknown_nodes": "drop"}, "count from 0"),
        (NODES, "a,b\n0,1\n1,2\n2,3\n", {"unknown_nodes": "add"}, "count from 0"),
        ("label,age\na,7\nb,7\na,7\n", "a,b\n1,2\n", {}, "use --data.id none"),
        ("label,rank\na,2\nb,0\na,1\n", "a,b\n0,1\n1,2\n", {}, "use --data.id none"),
        ("label,rank\na,2\nb,0\na,1\n", "a,b,amount\n0,1,1999\n1,2,2000\n", {}, "use --data.id none"),
        ("who,label\n1,a\n0,b\n1,a\n0,b\n", "a,b\n0,1\n", {}, "Name the right one with --data.id"),
        ("p,q,label\n1,2,a\n2,1,b\n", "a,b\n1,2\n", {}, "Name the right one with --data.id"),
        ("who,label\n" + "".join(f"{n % 19},{n % 2}\n" for n in range(20)), "a,b\n0,1\n", {}, "duplicate id '0'"),
        (NODES, "who,what,stars\n1,x,1\n2,y,1\n3,z,1\n", {}, "Name the right one with --data.source"),
        (NODES, "a,b\n1,2;3\n2,3;4\n", {}, r"a list of nodes\. Write one pair per row\.$"),
        (NODES, "1 likes 2\n2 likes 3\n", {"edges_header": False}, "Use --data.source 1 --data.target 3"),
        (NODES, '"a" "b"\n"1" 1 2\n', {}, "R's row names"),
        ("id,label\n0,a\n1,b\n2,a\n", "0,1,0\n1,0,1\n0,1,0\n", {"edges_header": False}, "is a matrix"),
        (b"ARROW1\0\0\xff\xff", None, {}, r"Save it as CSV in UTF-8, \.xlsx or Parquet"),
        (NODES, "a,b\n0,1\n1,2\n2,3\n", {}, "count from 0"),
        (NODES, "a,b\n1,7\n7,8\n1,2\n", {"unknown_nodes": "drop"}, "2 of the 3 edges, too many to drop"),
        (NODES, "a,b\n7,8\n", {"unknown_nodes": "add"}, r"too many to add\. Correct the ids\.$"),
        ("id,label,code\n1,a,p\n2,b,q\n", "a,b\np,q\n", {}, r"give --data\.id 'code'\.$"),
        ("id,label,set\n1,a,train\n2,b,test\n", None, {}, "Use --data.split_column 'set'"),
    ],
)
def test_what_could_be_misread_is_refused(read_tables, nodes, edges, options, message):
    with pytest.raises(GraphSSLError, match=message):
        read_tables(nodes, edges, **options)


@pytest.mark.parametrize("has_row_names", [True, False])
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("edges_header", [None, False])
def test_a_matrix_is_named_with_a_conversion(write, has_row_names, has_header, edges_header):
    ids = range(1, 5) if has_row_names or has_header else range(4)
    nodes = pd.DataFrame({"id": ids, "label": ["a", "b"] * 2})
    matrix = write("edges.csv", pd.DataFrame(PATH, ids, ids).to_csv(index=has_row_names, header=has_header))
    convert(nodes=nodes, edges=matrix, edges_header=edges_header)
    assert read_own(FileOptions(nodes, "converted.csv")).adjacency.toarray().tolist() == PATH
    assert "source" not in matrix.read_text()


def test_a_matrix_in_a_frame_is_named_with_a_conversion(write):
    nodes, matrix = write("nodes.csv", NODES), pd.DataFrame(PATH, range(1, 5), range(1, 5))
    convert(nodes=nodes, edges=matrix)
    assert read_own(FileOptions(nodes, "converted.csv")).adjacency.toarray().tolist() == PATH


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 3\n2 1\n3 2\n4 3\n"),
        ("g.txt", '*Vertices 4\n1 "Al"\n2 "Bo"\n3 "Cy"\n4 "Di"\n*Edges\n1 2\n2 3\n3 4\n'),
    ],
)
def test_other_formats_are_named_with_a_conversion(write, name, content):
    nodes = write("nodes.csv", NODES)
    convert(nodes=nodes, edges=write(name, content))
    assert read_own(FileOptions(nodes, "converted.csv")).adjacency.toarray().tolist() == PATH


def test_a_pickled_matrix_is_named_with_a_conversion():
    names = np.array(["Al", "Bo", "Cyd", "Di"], dtype=object)
    np.savez("g.npz", adj_matrix=sp.csr_matrix(PATH), labels=[0, 1, 0, 1], node_names=names)
    convert(graph="g.npz")
    source = read_own(FileOptions(graph="plain.mat"))
    assert (source.adjacency.toarray().tolist(), source.node_names.tolist()) == (PATH, names.tolist())


def test_a_mat_file_with_one_hot_groups():
    scipy.io.savemat("g.mat", {"network": sp.csc_array(PATH), "group": sp.csc_array(np.eye(2)[[0, 1, 1, 0]])})
    source = read_own(FileOptions(graph="g.mat"))
    assert (source.adjacency.toarray().tolist(), source.labels.tolist()) == (PATH, [0, 1, 1, 0])


def test_matlabs_indices_are_not_read_as_pythons():
    scipy.io.savemat("g.mat", {"A": np.array(PATH, float), "label": [1.0, 2, 2, 1], "train_idx": [1.0, 2]})
    with pytest.raises(GraphSSLError, match="'train_idx' must list nodes as integers from 0"):
        read_own(FileOptions(graph="g.mat"))


def test_a_join_minds_neither_row_numbers_nor_zeros_and_rounds_no_code(write):
    left = write("a.csv", ",id,label,fee\n0,1,a,1.50\n1,2,b,2\n")
    right = write("b.csv", ",id,fee\n0,2,2\n1,1,1.5\n")
    codes = pd.DataFrame({"id": [1], "code": [2**60 + 1]})
    attributes = read_own(FileOptions([left, right, codes], categorical="code")).attributes.frame
    assert (attributes["fee"].tolist(), attributes["code"].tolist()) == ([1.5, 2], [str(2**60 + 1), ""])


def test_several_tables_are_joined_by_id(write):
    ages = pd.DataFrame({"ID": [5.0, 2.0, 1.0], "age": [50, 20, 10], "label": ["cat", "DOG", None]})
    edges = [write("a.csv", "a,b\n1,2\n"), write("b.csv", "a,b,weight\n2,5,3\n")]
    source = read_own(FileOptions([write("nodes.csv", NODES), ages], edges))
    assert (source.node_names.tolist(), source.labels.tolist()) == (["1", "2", "3", "4", "5"], [0, 1, 0, 1, 0])
    np.testing.assert_array_equal(source.attributes.frame["age"], [10, 20, np.nan, np.nan, 50])
    assert source.adjacency[[1]].toarray().tolist() == [[1, 0, 0, 0, 3]]
    assert "Joined node table 2 by id: it adds 1 node, and lacks 2" in source.notes
    for other, message in [("id,label\n1,dog\n", "node 1: 'label' is 'cat', but"), ("id,age\nx,1\n", "share no id")]:
        with pytest.raises(GraphSSLError, match=message):
            read_own(FileOptions(["nodes.csv", write("other.csv", other)]))


def test_tables_without_headers_are_numbered_on(write):
    source = read_own(FileOptions([write("a.txt", "1 p\n2 q\n"), write("b.txt", "2 7 8\n1 5 6\n")], header=False))
    assert (source.class_names, source.attributes.frame.to_dict("list")) == (["p", "q"], {"3": [5, 7], "4": [6, 8]})


def test_nested_json_fields_are_columns(write):
    nodes = write("n.jsonl", '{"id": 9007199254740993, "label": "a", "home": {"km": 2}}\n\n{"id": 2, "label": "b"}\n')
    source = read_own(FileOptions(nodes))
    assert (source.node_names[0], list(source.attributes.frame)) == (9007199254740993, ["home.km"])
    with pytest.raises(GraphSSLError, match="line 4 column"):
        read_own(FileOptions(write("n.jsonl", '{"id": 1,\n "label": "a"}\n\n{"id": 2, label}\n')))
    with pytest.raises(GraphSSLError, match="a whole graph as"):
        read_own(FileOptions(write("g.json", '{"nodes": [], "links": []}')))


@pytest.mark.parametrize("orient", ["columns", "split", "table", "index", "records"])
def test_json_as_pandas_writes_it(write, orient):
    nodes = pd.read_csv(write("n.csv", NODES)).set_index("id", drop=False).rename_axis(None)
    path = write("n.txt" if orient == "records" else "n.json", nodes.to_json(orient=orient))
    source = read_own(FileOptions(path))
    assert (source.node_names.tolist(), source.labels.tolist()) == ([1, 2, 3, 4], [0, 1, 0, 1])


def test_an_archive_must_hold_one_table_that_fits(write, monkeypatch):
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.writestr("a.csv", NODES)
        archive.writestr("b.csv", NODES)
    with pytest.raises(GraphSSLError, match=r"as one file: .* Unpack it"):
        read_table("two.zip", ["id"])
    monkeypatch.setattr("graphssl.data.own.inputs.free_memory", lambda: 10**6)
    with pytest.raises(GraphSSLError, match="GiB of memory"):
        read_table(write("big.csv.gz", gzip.compress(b"id\n" * 10**5)), ["id"])


def test_a_far_formatted_cell_adds_no_columns(monkeypatch):
    book = openpyxl.Workbook()
    for row in [("id", "label"), (1, "a"), (2, "b")]:
        book.active.append(row)
    book.active["XFD2"].number_format = "0.00"
    book.save("far.xlsx")
    typed = []
    monkeypatch.setattr("graphssl.data.own.table._typed_column", lambda cells: typed.append(1) or cells.to_numpy())
    assert (list(read_table("far.xlsx", ["id"]).columns), len(typed)) == (["id", "label"], 2)


def test_formulas_that_were_never_calculated_are_not_read_as_blanks():
    nodes = pd.DataFrame({"id": range(8), "label": ["a", "b"] * 4, "size": range(3, 11), "unused": None})
    nodes.assign(double="=2*C2").to_excel("nodes.xlsx", index=False)
    with pytest.raises(graphssl.GraphSSLError, match="'double' holds formulas with no saved values"):
        graphssl.GraphDataModule(nodes="nodes.xlsx")
    nodes.to_excel("nodes.xlsx", index=False)
    assert graphssl.GraphDataModule(nodes="nodes.xlsx").shape["nodes"] == 8


def test_two_digit_years_that_cross_the_century_cut_are_refused():
    def read_births(years):
        born = [f"31/01/{year % 100:02}" for year in years]
        return graphssl.GraphDataModule(nodes=pd.DataFrame({"id": range(8), "label": ["a", "b"] * 4, "born": born}))

    assert read_births(range(1945, 2025, 10)).shape["features"] == 1
    with pytest.raises(graphssl.GraphSSLError, match=r"'31/01/35'.* either century"):
        read_births(range(1935, 2015, 10))


@pytest.fixture
def ties():
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(30), "label": ["a", "b"] * 15}).to_csv(index=False)
    return nodes, pd.DataFrame(random.integers(30, size=(90, 2)), columns=["source", "target"])


@pytest.mark.parametrize("first", [np.arange(90) * 7 % 200, np.arange(90) % 4])
def test_without_a_header_the_ends_are_the_columns_that_hold_ids(read_tables, ties, first):
    nodes, edges = ties
    edges.insert(0, "other", first)
    with pytest.raises(GraphSSLError, match=r"Use --data\.source 2 --data\.target 3"):
        read_tables(nodes, edges.to_csv(index=False, header=False), edges_header=False, unknown_nodes="add")
    weighted = edges[["source", "target", "other"]].to_csv(index=False, header=False)
    assert read_tables(nodes, weighted, edges_header=False).edges.weights.tolist() == first.tolist()


@pytest.mark.parametrize("amounts", [np.arange(90) / 4, np.arange(90) % 5])
def test_amounts_do_not_stand_in_for_a_missing_end(read_tables, ties, amounts):
    nodes, edges = ties
    with pytest.raises(GraphSSLError, match="'paid' seems to hold amounts"):
        read_tables(nodes, edges[["source"]].assign(paid=amounts).to_csv(index=False), unknown_nodes="add")
    assert len(read_tables(nodes, edges.rename(columns={"target": "paid"}).to_csv(index=False)).edges) == 90
