"""Several kinds of node, each with ids and columns of its own."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData

from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_new, read_own
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.wording import as_command

USERS = "user_id,age,label\n1,30,cat\n2,40,dog\n3,55,cat\n"
FILMS = "film_id,age,genre\n1,7,war\n2,9,war\n3,2,noir\n4,5,noir\n"
SEEN = "user_id,film_id\n1,1\n2,4\n3,2\n"
PAIRS = [("user 1", "film 1"), ("user 2", "film 4"), ("user 3", "film 2")]


@pytest.fixture
def read(write):
    def read(nodes, *edges, encoder=None, **options):
        tables = [write(f"{name}.csv", text) for name, text in nodes.items()]
        options = FileOptions(tables, [write(f"e{place}.csv", text) for place, text in enumerate(edges)], **options)
        return read_own(options) if encoder is None else read_new(options, encoder)[0]

    with as_command():
        yield read


def pairs(source):
    names = [f"{kind} {name}" for kind, name in zip(source.kinds, source.node_names, strict=True)]
    return [(names[one], names[other]) for one, other in zip(source.edges.sources, source.edges.targets, strict=True)]


def plain(table):
    return "id" + table[table.index(",") :]


def test_users_and_films_need_no_flag(read):
    source = read({"b": FILMS, "a": USERS}, "stars,user_id,film_id\n3,1,1\n1,2,4\n2,3,2\n")
    assert (pairs(source), source.edges.declared_directed) == (PAIRS, False)
    assert source.labels.tolist() == [-1] * 4 + [0, 1, 0]
    frame = source.attributes.frame
    np.testing.assert_equal(frame["film.age"].to_numpy(), [7, 9, 2, 5] + [np.nan] * 3)
    np.testing.assert_equal(frame["user.age"].to_numpy(), [np.nan] * 4 + [30, 40, 55])
    assert (frame["kind"].dtype, frame["kind"].tolist()) == ("category", ["film"] * 4 + ["user"] * 3)


def test_the_files_names_can_tell_the_kinds(read):
    assert pairs(read({"user": plain(USERS), "film": plain(FILMS)}, SEEN)) == PAIRS


def test_frames_with_other_names_for_their_ends():
    users, films = pd.DataFrame({"user_id": [1, 2], "label": [*"ab"]}), pd.DataFrame({"film_id": [1, 2, 3]})
    seen = pd.DataFrame({"who": [1, 2], "stars": [4.5, 3.5], "what": [3, 1]})
    source = read_own(FileOptions([users, films], seen, kinds=True))
    assert pairs(source) == [("user 1", "film 3"), ("user 2", "film 1")]


def test_ids_that_never_meet_tell_the_kinds(read):
    source = read(
        {"user": "id,label\nAl,a\nBo,b\n", "film": "id,year\nUp,2009\n"},
        "from,to\nAl,Up\nBo,Up\n",
        "from,to\nAl,Bo\nUp,Al\n",
    )
    assert pairs(source)[1:] == [("user Bo", "film Up"), ("user Al", "user Bo"), ("film Up", "user Al")]
    assert source.edges.relations.tolist() == ["film-user", "film-user", "user-user", "film-user"]


@pytest.mark.parametrize("edges", ["source,target\n1,1\n2,4\n3,2\n", "viewer_id,movie_id\n1,1\n2,4\n3,2\n"])
def test_tables_that_could_be_joined_or_set_apart_are_asked_about(read, edges):
    nodes = {"user": plain(USERS), "film": plain(FILMS).replace("age", "length")}
    with pytest.raises(GraphSSLError, match=r"same kind of node\? .* --data\.kinds false .* --data\.kinds true"):
        read(nodes, edges)
    assert pairs(read(nodes, edges, kinds=True)) == PAIRS
    assert read(nodes, edges, kinds=False).node_names.tolist() == [*"1234"]


def test_labels_for_some_of_the_nodes_are_joined_without_a_question(read):
    nodes = {"labels": plain(USERS), "features": "id,size\n1,5\n2,6\n3,7\n4,8\n"}
    assert read(nodes, "source,target\n1,4\n4,2\n2,3\n").kinds is None


def test_a_second_kind_with_no_table_is_asked_about(read, stored_encoder):
    edges = SEEN.replace("4", "3")
    with pytest.raises(GraphSSLError, match="'user_id' and 'film_id' seem to name two kinds"):
        read({"nodes": USERS}, edges, id="user_id")
    assert len(read({"nodes": USERS}, edges, kinds=False).labels) == 3
    source = read({"nodes": USERS}, SEEN, kinds=True)
    assert pairs(source) == pairs(read({"nodes": USERS}, SEEN, encoder=stored_encoder(source))) == PAIRS


def test_neo4js_header_names_the_ids_the_ends_and_their_kinds(read):
    nodes = {"a": USERS.replace("user_id", ":ID(User)"), "b": FILMS.replace("film_id", "code:ID(Film)")}
    seen, knows = ":END_ID(Film),:START_ID(User)\n1,1\n4,2\n2,3\n", ":START_ID(User),rank,:END_ID(User)\n1,3,2\n"
    assert pairs(read(nodes, seen, knows)) == [*PAIRS, ("user 1", "user 2")]
    with pytest.raises(GraphSSLError, match="seem to name two kinds"):
        read({"a": nodes["a"]}, seen)


def test_a_foreign_key_is_not_the_id_of_a_kind(read):
    nodes = {"a": "card_id,user_id,age,label\n7,1,2,lost\n8,2,3,kept\n", "b": USERS.replace("label", "pet"), "c": FILMS}
    with pytest.raises(GraphSSLError, match=r"'age' is '2', but .* --data\.kinds true"):
        read(nodes, SEEN)
    source = read(nodes, SEEN, kinds=True)
    assert (source.kinds[:3].tolist(), pairs(source)) == (["card", "card", "user"], PAIRS)


def test_a_tables_own_key_is_no_end(read):
    users = "user_id,label\n" + "".join(f"{user},{'ab'[user % 2]}\n" for user in range(1, 9))
    visits = pd.DataFrame({"user_visit_id": range(1, 7), "user_id": [3, 3, 8, 1, 2, 8], "film_id": 4})
    assert pairs(read({"a": users, "b": FILMS}, visits.to_csv(index=False)))[0] == ("user 3", "film 4")
    with pytest.raises(GraphSSLError, match="'user_visit_id' seems to number its own rows"):
        read({"a": users, "b": FILMS}, SEEN, visits.drop(columns="film_id").to_csv(index=False))


def test_an_end_of_doubtful_kind_is_asked_about(read):
    nodes, friends = {"a": USERS, "b": FILMS}, "user_id,{}\n1,2\n"
    with pytest.raises(GraphSSLError, match=r"column 'friend_id' name\? Rename it .* 'friend_user_id'"):
        read(nodes, SEEN, friends.format("friend_id"))
    assert pairs(read(nodes, SEEN, friends.format("friend_user_id"))) == [*PAIRS, ("user 1", "user 2")]


def test_each_kind_has_its_own_unknown_nodes(read):
    nodes, edges = {"a": USERS, "b": FILMS}, SEEN + "4,1\n"
    with pytest.raises(GraphSSLError, match="line 5: unknown user '4'"):
        read(nodes, edges)
    assert pairs(read(nodes, edges, unknown_nodes="drop")) == PAIRS
    assert pairs(read(nodes, edges, unknown_nodes="add"))[-1] == ("user 4", "film 1")


def test_tables_of_one_kind_are_joined_and_both_kinds_may_have_labels(read):
    nodes = {"a": USERS, "b": FILMS, "c": "film_id,label,split\n4,dog,train\n1,cat,train\n"}
    source = read(nodes, SEEN)
    assert (source.labels.tolist(), source.splits[0].train.tolist()) == ([0, 1, 0, 0, -1, -1, 1], [3, 6])
    assert read(nodes, SEEN, label="user.label").labels.tolist() == [0, 1, 0, -1, -1, -1, -1]


def test_a_column_option_names_every_kinds_column_or_one_kinds(read):
    nodes = {"a": USERS, "b": FILMS}
    assert list(read(nodes, SEEN, ignore="age").attributes.frame) == ["film.genre", "kind"]
    source = read(nodes, SEEN, ignore="film.age", text="genre")
    assert (list(source.attributes.frame), source.attributes.text) == (
        ["user.age", "film.genre", "kind"],
        ["film.genre"],
    )
    with pytest.raises(GraphSSLError, match="no column 'gnere'"):
        read(nodes, SEEN, text="gnere")


def test_new_tables_are_read_as_the_kinds_of_the_run(read, stored_encoder):
    source = read({"user": plain(USERS), "film": plain(FILMS)}, SEEN)
    encoder = stored_encoder(source)
    new = read({"x": plain(FILMS), "y": plain(USERS)}, SEEN, encoder=encoder)
    assert pairs(new) == PAIRS
    pd.testing.assert_frame_equal(
        new.attributes.frame.iloc[[4, 5, 6, 0, 1, 2, 3]].reset_index(drop=True),
        source.attributes.frame,
        check_like=True,
    )
    alone = read({"y": "id,age\n9,30\n"}, encoder=encoder)
    assert (alone.kinds.tolist(), alone.attributes.frame["user.age"].tolist()) == (["user"], [30])
    encoder.transform(alone.attributes, len(alone.labels))


def test_a_kind_with_no_times_has_its_columns_at_every_date(read):
    users = "user_id,t,label\n1,5,cat\n2,5,dog\n1,9,dog\n"
    source = read({"b": FILMS, "a": users}, "user_id,film_id,t\n1,1,2\n1,4,7\n", time="t", horizon=0)
    log = source.timeline.log
    assert source.labels.tolist() == [0, 1, 1]
    (seen,) = log.tables.values()
    ages = log.records.columns["film.age"].set_axis(log.records.sources)
    assert ages[seen.targets].tolist() == [7, 5] and np.isneginf(log.records.times).all()


def test_a_pyg_hetero_data(stored_encoder):
    data = HeteroData()
    data["user"].x, data["user"].y = torch.tensor([[1.0, -2], [3, 4], [5, 7]]), torch.tensor([4, 2, 4])
    data["user"].train_mask, data["user"].test_mask = torch.tensor([[True, True, False], [False, False, True]])
    data["film"].x, data["tag"].num_nodes = torch.tensor([[8.0], [9.5]]), 1
    data["user", "likes", "film"].edge_index = torch.tensor([[0, 2], [1, 0]])
    data["user", "likes", "film"].edge_attr = torch.tensor([-1.0, 2])
    data["film", "has", "tag"].edge_index = torch.tensor([[1], [0]])
    source = read_own(FileOptions(graph=data))
    assert pairs(source) == [("film 1", "tag 0"), ("user 0", "film 1"), ("user 2", "film 0")]
    assert source.edges.relations.tolist() == ["film has tag", "user likes film", "user likes film"]
    np.testing.assert_equal(source.edges.columns, {"edge_attr": [np.nan, -1, 2]})
    assert (source.class_names, source.labels.tolist()) == ([2, 4], [-1, -1, -1, 1, 0, 1])
    assert [part.tolist() for part in source.splits[0]] == [[3, 4], [], [5]]
    assert list(source.attributes.frame) == ["film.x_0", "user.x_0", "user.x_1", "kind"]
    new = read_new(FileOptions(graph=data), stored_encoder(source))[0]
    pd.testing.assert_frame_equal(new.attributes.frame, source.attributes.frame, check_like=True)


@pytest.mark.parametrize("theirs", [torch.tensor([1.5, 4.0, 2.5]), torch.tensor([0, 1, 2])])
def test_two_kinds_with_unlike_labels_are_asked_about(theirs):
    data = HeteroData()
    data["user"].y, data["film"].y = torch.tensor([0, 1, 1, 0]), theirs
    data["user"].num_nodes, data["film"].num_nodes = 4, 3
    with pytest.raises(GraphSSLError, match=r"labels in film\.y and in user\.y seem to be different things"):
        read_own(FileOptions(graph=data))
    assert read_own(FileOptions(graph=data, label="user.y")).labels.tolist() == [-1, -1, -1, 0, 1, 1, 0]
    assert read_own(FileOptions(graph=data, label="film.y,user.y", task="regression")).is_labelled.all()


@pytest.mark.parametrize(
    ("id_column", "header", "items"),
    [("reader", "reader,title", 60), ("id", "reader,title", 25), ("reader_id", "reader_id,title_id,stars", 60)],
)
def test_two_numberings_are_not_merged_on_a_guess(read, id_column, header, items):
    random = np.random.default_rng(0)
    nodes = {"nodes": pd.DataFrame({id_column: range(60), "label": [*"ab"] * 30}).to_csv(index=False)}
    columns = [np.arange(300) % 60, random.integers(items, size=300), random.integers(1, 6, size=300)]
    edges = pd.DataFrame(dict(zip(header.split(","), columns, strict=False))).to_csv(index=False)
    with pytest.raises(GraphSSLError, match="seem to name two kinds"):
        read(nodes, edges)
    assert len(read(nodes, edges, kinds=True).labels) > 80


def test_names_that_are_all_known_are_of_one_kind(read):
    assert read({"nodes": "user_id,label\nAl,a\nBo,b\n"}, "user_id,friend_id\nAl,Bo\n").kinds is None


def test_each_edge_table_may_have_ends_of_its_own(read):
    tables = "p,q,r\n1,2,3\n", "x,y,z\n3,1,2\n", "source,target\n1,3\n"
    edges = read({"nodes": plain(USERS)}, *tables, source="q,z", target="r,y").edges
    assert (edges.sources.tolist(), edges.targets.tolist()) == ([1, 1, 0], [2, 0, 2])
    with pytest.raises(GraphSSLError, match="has no column 'w'"):
        read({"nodes": plain(USERS)}, *tables, source="q,w", target="r,y")


def test_two_tables_of_users_stay_one_kind_beside_films_with_no_table(read):
    source = read({"a": USERS, "b": "user_id,pay\n1,5\n2,6\n3,7\n"}, SEEN, kinds=True)
    assert (pairs(source), list(source.attributes.frame)) == (PAIRS, ["user.age", "user.pay", "kind"])
