"""That a log is noticed, and that no edge or record which may be later than a row counts as earlier."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData

from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_new, read_own
from graphssl.utils.errors import GraphSSLError

NODES = pd.DataFrame({"id": range(40), "label": ["a", "b"] * 20})
TIES = pd.DataFrame(np.random.default_rng(0).integers(40, size=(120, 2)), columns=["source", "target"])


def rows_at(*times):
    return pd.DataFrame({"id": range(len(times)), "date": times, "label": (["a", "b"] * len(times))[: len(times)]})


def forecast(nodes, edges, **options):
    return read_own(FileOptions(nodes, edges, **{"time": "date", "horizon": 0} | options))


def edges_at(*times):
    return pd.DataFrame({"source": 0, "target": 1, "date": times})


def is_earlier(source):
    (table,) = source.timeline.log.tables.values()
    return (table.times < source.timeline.times[0]).tolist()


def in_tokyo(*times):
    return pd.to_datetime(times).tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(
    ("row", "earlier", "doubtful"),
    [
        ("2024-03-05 09:00", "2024-03-04", "2024-03-05"),
        ("2024-03-05 09:00", "2024-03-04 00:00:00", "2024-03-05 00:00:00"),
        ("2024-03-05 09:00", "2024-03-05 08:17:21", "2024-03-05"),
        ("2024-03-05 09:00", 20240304, 20240305),
        ("2024-03-05 09:00:30", "2024-03-05 08:59", "2024-03-05 09:00"),
        ("2024-03-15", "2024-02", "2024-03"),
        ("2024-05-15", "2024Q1", "2024Q2"),
        (1709629200, 1709510400, 1709596800),
        (1709629200000, 1709510400000, 1709596800000),
        ("2024-03-05 09:00", "2024-03-04 18:10Z", "2024-03-05 02:10Z"),
        ("2024-03-05 09:00Z", "2024-03-04 20:10", "2024-03-05 06:10"),
        ("2024-03-05 09:00+09:00", "2024-03-04T00:00+09:00", "2024-03-05T00:00+09:00"),
        (*in_tokyo("2024-03-05 09:00", "2024-03-04 00:00", "2024-03-05 00:00"),),
    ],
)
def test_an_edge_that_may_be_later_than_a_row_is_later(row, earlier, doubtful):
    assert is_earlier(forecast(rows_at(row, row), edges_at(earlier, doubtful))) == [True, False]


def test_times_that_agree_are_left_as_they_are():
    source = forecast(rows_at("2024-03-05", "2024-03-06"), edges_at("2024-03-04", "2024-03-04 23:59:59"))
    (table,) = source.timeline.log.tables.values()
    assert (source.timeline.times[0] - table.times).tolist() == [86400, 1]


def test_a_record_of_the_rows_own_day_may_be_later():
    pay = pd.DataFrame({"id": [0, 0, 1], "date": ["2024-03-04", "2024-03-05", "2024-03-05"], "pay": [1, 2, 3]})
    source = forecast([rows_at("2024-03-05 09:00", "2024-03-06 09:00"), pay], None)
    assert source.attributes.frame["pay"].tolist() == [1, 3]


def test_new_rows_are_put_on_the_runs_clock(stored_encoder):
    edges = edges_at("2024-03-04", "2024-03-09")
    encoder = stored_encoder(forecast(rows_at("2024-03-05", "2024-03-06"), edges))

    def read(time):
        return read_new(FileOptions(rows_at(time, time), edges, time="date", horizon=0), encoder)[0]

    assert is_earlier(read("2024-03-09 15:00")) == [True, False]
    with pytest.raises(GraphSSLError, match="have a time zone, unlike"):
        read("2024-03-09 15:00+02:00")


@pytest.mark.parametrize(
    ("rows", "edges", "message"),
    [
        ([1709629200000, 1709729200000], [1709510400, 1709596801], "different units.* 1709510400 .* 1709629200000"),
        ([1709629200, 1709729200], [1709510400000, 1709596801000], "different units"),
        ([1709629200, 1709729200], [1709510400, 1709510401, 1709596801000], "different units"),
        ([1709629200, 1709729200], [3, 19], "different units"),
        (["2024-03-05", "2024-03-06"], ["09:30", "17:00"], "different units"),
        ([45356, 45386], [19780, 19800], "different units"),
        ([20240305, 20240405], [1709510400, 1709596801], "holds numbers, but .* 1709510400 .* 20240305"),
        (["2024-03-05", "2024-03-06"], ["2024-03-06", "2025-01-01"], "No edge .* is earlier than any row: .* 2025"),
    ],
)
def test_times_that_disagree_are_refused_with_both_ranges(rows, edges, message):
    with pytest.raises(GraphSSLError, match=message):
        forecast(rows_at(*rows), edges_at(*edges))


STEPS = np.arange(120) // 10


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, STEPS) for name in ("time", "t", "Step", "week_no", "paid_on")),
        ("moment", 1_600_000_000 + STEPS),
        ("moment", 20240101 + STEPS),
        ("jour", [f"{1 + step} janv. 2024" for step in STEPS]),
    ],
)
def test_a_column_that_may_hold_times_is_asked_about(name, values):
    edges = TIES.assign(**{name: values})
    with pytest.raises(GraphSSLError, match=f"column '{name}' may hold times"):
        read_own(FileOptions(NODES, edges))
    with pytest.raises(GraphSSLError, match=f"column '{name}' may say when each edge arose"):
        forecast(NODES.assign(date=5), edges)


@pytest.mark.parametrize("values", [STEPS, 1_600_000_000 - STEPS, [f"2024-01-{1 + step:02}" for step in STEPS]])
def test_times_with_no_header_are_asked_about_and_are_no_weights(read_tables, values):
    nodes, edges = NODES.to_csv(index=False), TIES.assign(when=values).to_csv(index=False, header=False)
    with pytest.raises(GraphSSLError, match=r"column '3' (may hold times|holds dates)"):
        read_tables(nodes, edges, edges_header=False)
    assert read_tables(nodes, edges, edges_header=False, time="none").edges.weights is None


def test_a_forecast_needs_no_headers(read_tables):
    nodes, edges = "1,5,a\n2,5,b\n", "1,2,3\n2,1,4\n" * 3
    assert is_earlier(read_tables(nodes, edges, header=False, label="3", time="2,3", horizon=0)) == [True] * 6
    with pytest.raises(GraphSSLError, match="holds the ids, so it cannot hold the times"):
        read_tables(nodes, edges, header=False, label="3", time="1", horizon=0)


def test_a_time_that_is_named_as_a_weight_is_not_asked_about():
    assert read_own(FileOptions(NODES, TIES.assign(time=1 + STEPS), weight="time")).edges.weights.max() == 12


@pytest.mark.parametrize("form", ["time", "edge_time", "kinds"])
def test_the_times_among_arrays_are_asked_about_and_read(form):
    labels, ends = torch.tensor([0, 1, 0, 1]), torch.tensor([[0, 1, 2], [1, 2, 3]])
    of_nodes, of_edges = torch.tensor([5, 5, 8, 8]), torch.tensor([1, 4, 6])
    if form == "kinds":
        data = HeteroData()
        data["user"].y, data["user"].time, data["user"].num_nodes = labels, of_nodes, 4
        data["user", "pays", "user"].edge_index, data["user", "pays", "user"].time = ends, of_edges
    else:
        data = Data(y=labels, edge_index=ends, seen=of_nodes, num_nodes=4, **{form: of_edges})
    with pytest.raises(GraphSSLError, match="may hold times"):
        read_own(FileOptions(graph=data))
    source = read_own(FileOptions(graph=data, time="time" if form == "kinds" else f"seen,{form}", horizon=0))
    assert is_earlier(source) == [True, True, False]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"who": "source", "whom": "target"}, True),
        ({"sender": "source", "receiver": "few"}, "seem to name two kinds"),
        ({"source": "source", "amount": "target"}, "'amount' could be amounts, or the ids"),
        ({"source": "source", "amount": "few"}, "none for the other end"),
        ({"order_id": "baskets", "user_id": "source", "item_id": "few"}, "the other end with"),
        ({"visit_id": "rows", "user_id": "source", "minutes": "few"}, False),
        ({"user_visit_id": "rows", "user_id": "source"}, False),
        ({"order_id": "rows", "user_id": "source", "other_user_id": "target"}, True),
    ],
)
def test_a_log_is_of_edges_only_if_two_columns_hold_ids(columns, expected):
    values = TIES.assign(rows=range(120), few=np.arange(120) % 12, baskets=np.arange(120) // 2)
    edges = pd.DataFrame({name: values[column] for name, column in columns.items()}).assign(date=STEPS)
    if isinstance(expected, str):
        with pytest.raises(GraphSSLError, match=expected):
            forecast(NODES.assign(date=20), edges)
        return
    log = forecast(NODES.assign(date=20), edges).timeline.log
    assert [table.targets is not None for table in log.tables.values()] == [expected]
    assert len(log.names) == 40
