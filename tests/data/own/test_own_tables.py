import csv
import io
import os
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_own
from graphssl.data.own.formats.table_files import read_table
from graphssl.utils.errors import GraphSSLError

NODES = "id,label,age,town\n007,cat,21.5,Ely\nNA,dog,35,Rye\nZoë,,,Ely\n-1,dog,1200.25,Rye\n"
EDGES = "source,target,weight\n007,NA,1.5\nZoë,007,2\n-1,NA,0.25\n"


@pytest.fixture
def read(read_tables):
    return lambda nodes=NODES, edges=EDGES, encoder=None, **options: read_tables(nodes, edges, encoder, **options)


def assert_is_the_sample(source):
    assert source.node_names.tolist() == ["007", "NA", "Zoë", "-1"]
    assert (source.class_names, source.labels.tolist()) == (["cat", "dog"], [0, 1, -1, 1])
    age, town = (column for _, column in source.attributes.frame.items())
    np.testing.assert_array_equal(age, [21.5, 35, np.nan, 1200.25])
    assert town.tolist() == ["Ely", "Rye", "Ely", "Rye"]
    expected = [[0, 1.5, 2, 0], [1.5, 0, 0, 0.25], [2, 0, 0, 0], [0, 0.25, 0, 0]]
    assert source.adjacency.toarray().tolist() == expected


SAVED_AS = {
    "clean": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows": lambda text: text.replace("\n", "\r\n"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands": lambda text: text.replace("1200.25", '"$1,200.25"'),
    "spaces": lambda text: text.replace(",,,", ',"","",').replace(",", "   "),
    "double colons": lambda text: text.replace(",", "::"),
    "tildes": lambda text: text.replace(",", "~"),
    "hive": lambda text: text.replace(",", "\x01"),
    "padded": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Each id and label, by source and target\nExported today\n\n" + text,
    "margins": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "header again": lambda text: text + text.partition("\n")[0],
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved(read, way):
    assert_is_the_sample(read(SAVED_AS[way](NODES), SAVED_AS[way](EDGES)))


def test_frames_parquet_and_one_workbook(tmp_path):
    nodes, edges = (pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""]) for text in (NODES, EDGES))
    assert_is_the_sample(read_own(FileOptions(nodes.set_index("id"), edges)))
    nodes.to_parquet(tmp_path / "people.parquet")
    source = read_own(FileOptions(tmp_path / "people.parquet", edges))
    assert_is_the_sample(source)
    assert source.name == "people"
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        edges.to_excel(writer, sheet_name="ties", index=False)
        nodes.to_excel(writer, sheet_name="people", index=False, startrow=2, startcol=1)
        writer.sheets["people"]["A1"] = "Our people"
        writer.sheets["people"]["B4"] = 7
        writer.sheets["people"]["B4"].number_format = "000"
    assert_is_the_sample(read_own(FileOptions(book, book)))


def test_without_headers(read):
    nodes, edges = (text.partition("\n")[2] for text in (NODES, EDGES))
    assert_is_the_sample(read(nodes, "# A comment\n" + edges, header=False, label="2"))
    assert_is_the_sample(read(NODES, edges, edges_header=False))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.text("aë0 ,;\t\"'=\\\n", max_size=6).map(lambda cell: f"<{cell}>"), min_size=1, max_size=4),
    st.sampled_from(",;\t| "),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_quoted_cell_survives(tmp_path_factory, cells, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "label"), *zip(cells, cells, strict=True)])
    assert read_table(path, ["id", "label"], encoding=encoding).text("label").tolist() == cells


def test_merging_is_reported(read):
    source = read(edges=EDGES + "NA,007,4\n007,NA,3\nNA,NA,1\n-1,007,0\n", directed=False)
    assert source.adjacency[[0]].toarray().tolist() == [[0, 4, 2, 0]]
    assert source.notes[-3:] == [
        "Merged 2 duplicate or reciprocal edges, keeping the largest weight (--data.repeated_edges sum adds them)",
        "Dropped 1 self-loop",
        "Dropped 1 edge of weight zero",
    ]
    summed = read(edges=EDGES + "NA,007,4\n007,NA,3\n", repeated_edges="sum")
    assert summed.adjacency[[0]].toarray().tolist() == [[0, 8.5, 2, 0]]


def test_unknown_nodes_can_be_dropped_or_added(read):
    edges = EDGES + "Bo,007,5\n"
    assert_is_the_sample(read(edges=edges, unknown_nodes="drop"))
    source = read(edges=edges, unknown_nodes="add")
    assert (source.node_names[4], source.labels[4], source.adjacency[4, 0]) == ("Bo", -1, 5)
    (features,) = Encoder.fit(source.attributes, np.arange(5)).transform(source.attributes, 5).for_networks()
    assert features[[4]].toarray().tolist() == [[0, 0, 0]]


def test_a_split_column_holds_only_labelled_nodes(read):
    nodes = "id,label,Split\n007,10,Train\nNA,2,train\nZoë,,test\n-1,2,validation\n"
    source = read(nodes)
    assert [part.tolist() for part in source.splits[0]] == [[0, 1], [3], []]
    assert (source.attributes, source.class_names) == (None, ["2", "10"])
    assert read(nodes, ignore="split").splits == ()


def test_an_ambiguous_number_follows_the_table_or_the_option(read):
    nodes = "id;label;x;y\na;p;1,234;{}\nb;q;2,500;2\n"
    edges = "source;target\na;b\n"
    assert read(nodes.format("0,5"), edges).attributes.frame["x"].tolist() == [1.234, 2.5]
    assert read(nodes.format("1"), edges, decimal="point").attributes.frame["x"].tolist() == [1234, 2500]
    with pytest.raises(GraphSSLError, match=r"line 2: '1,234' in column 'x' could be 1234 or 1\.234"):
        read(nodes.format("1"), edges)
    with pytest.raises(GraphSSLError, match="decimal"):
        read(nodes.format("1").replace(",", "."), edges)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": NODES + "\nNA,cat,1,Ely\n"}, "nodes.csv, line 7: duplicate id 'NA' .* at line 3"),
        ({"nodes": NODES + ",cat,1,Ely\n"}, "line 6: 'id' is blank"),
        ({"nodes": NODES + "a,cat,1\n"}, "line 6: 3 cells, but line 1 has 4"),
        ({"nodes": NODES + "a,cat,1,5,\n"}, "line 6: 5 cells, but line 1 has 4"),
        ({"nodes": NODES.replace("35,Rye", '35,"Rye')}, "line 3: a quote opens"),
        ({"nodes": NODES.replace("35", "old")}, "line 3: 'old' in column 'age' is not a number"),
        ({"nodes": NODES.replace("35", "inf")}, "line 3: 'inf' in column 'age' is infinite"),
        ({"nodes": NODES + "Total,,1256.75,\n"}, "line 6: 'Total' looks like a row of totals"),
        ({"nodes": NODES.replace("cat", "dog")}, "only the class 'dog'"),
        ({"nodes": NODES.replace("town", "age")}, "two columns called 'age'"),
        ({"nodes": NODES.replace("town", "split")}, "line 2: 'Ely' in column 'split' is not train"),
        ({"nodes": ""}, "nodes.csv is empty"),
        ({"nodes": "id,label\n"}, "no rows of data"),
        ({"nodes": bytes(range(256))}, "not text"),
        ({"label": "id", "nodes": "id\na\nb\nc\n"}, "'id' is nearly unique"),
        ({"label": "topic"}, "no column 'topic'. Its columns are: id, label, age, town"),
        ({"text": "label"}, "cannot be a feature"),
        ({"weight": "strength"}, "edges.csv has no column 'strength'"),
        ({"edges": EDGES + "NA,7,1\n"}, "edges.csv, line 5: unknown node '7'"),
        ({"edges": EDGES + "NA,007,-2\n"}, "line 5: negative weight -2"),
    ],
)
def test_bad_input_gets_a_message(read, change, message):
    with pytest.raises(GraphSSLError, match=message):
        read(**change)


@pytest.mark.parametrize(
    ("row", "options"),
    [("Total,a,9,9", {}), ("Gesamt,,21,210.0", {}), ("7,Grand total,21,", {}), ("Total,21,21,", {"label": "size"})],
)
def test_a_row_of_totals_is_asked_about(read_tables, row, options):
    rows = [f"n{size},{'ab'[size % 2]},{size},{10 * size}" for size in range(1, 7)]
    with pytest.raises(GraphSSLError, match=r"line 8: .* looks like a row of totals"):
        read_tables("\n".join(["id,label,size,pay", *rows, row]), **options)


def test_a_firm_called_total_is_a_node(read_tables):
    nodes = "id,label,size\nEni,a,5\nShell,b,7\nTotal,a,6\n"
    assert len(read_tables(nodes, "source,target\nEni,Total\n").labels) == 3


def test_a_workbook_without_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "label"])
    book.save(path := tmp_path / "nodes.xlsx")
    with pytest.raises(GraphSSLError, match="no rows of data"):
        read_own(FileOptions(path, path))


def test_what_cannot_fit_is_refused(read, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(GraphSSLError, match="GiB of memory"):
        read()


def test_new_rows_are_read_with_the_saved_types(read):
    encoder = Encoder.fit(read(NODES.replace("Rye", "01"), categorical="town").attributes, np.arange(4))
    new = read("TOWN,extra,id,age\n01,x,Al,NA\n", None, encoder, label="topic", split_column="s", weight="w")
    assert (new.node_names.tolist(), new.labels.tolist(), new.class_names, new.adjacency.nnz) == (["Al"], [-1], [], 0)
    assert encoder.transform(new.attributes, 1).for_networks()[0].toarray().tolist() == [[0, 1, 0]]
    assert "read as blank in 'town': Oz" in read("id,age,town\nAl,3,Oz\n", None, encoder).notes[0]
    with pytest.raises(GraphSSLError, match="has no column 'absent'"):
        read(NODES, EDGES, encoder, weight="absent")
    with pytest.raises(GraphSSLError, match="lacks 1 column that the run was trained on: town"):
        read("id,age\nAl,3\n", None, encoder)
    with pytest.raises(GraphSSLError, match="line 2: 'old' in column 'age'"):
        read("id,age,town\nAl,old,Ely\n", None, encoder)


def test_numbered_columns_serve_a_run_trained_on_a_matrix(read):
    encoder = Encoder.fit(np.eye(3), np.arange(3))
    assert read("id,x10,x9,x8\na,3,2,1\n", None, encoder).attributes.tolist() == [[1, 2, 3]]
    assert read('id,x\na,"[1, 2, 3]"\n', None, encoder).attributes.tolist() == [[1, 2, 3]]
    with pytest.raises(GraphSSLError, match="matrix of 3 features"):
        read("id,age,height,weight\na,3,2,1\n", None, encoder)


def test_published_files():
    folder = Path(os.environ.get("GRAPHSSL_DATA", "")) / "own_files"
    if not folder.is_dir():
        pytest.skip("GRAPHSSL_DATA does not name a folder with own_files")
    tables = (folder / f"polbooks/political-books-{name}.csv" for name in ("nodes", "edges"))
    books = read_own(FileOptions(*tables, label="political_ideology"))
    assert (np.bincount(books.labels).tolist(), books.adjacency.nnz) == ([49, 43, 13], 2 * 441)
    assert Encoder.fit(books.attributes, np.arange(80)).transform(books.attributes, 105).width == 0
    teams = read_own(FileOptions(graph=folder / "football/football.gml", label="value"))
    assert (teams.node_names[0], len(teams.class_names), teams.attributes) == ("BrighamYoung", 12, None)
