"""What the cells of a node table mean: labels, categories, numbers, dates and lists."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import FileOptions
from graphssl.data.own import read_own
from graphssl.runs.migrations import upgrade_manifest
from graphssl.utils.errors import GraphSSLError


def table(separator="\t", **columns):
    size = len(next(iter(columns.values())))
    keys = {"id": [f"n{row}" for row in range(size)], "label": (["cat", "dog"] * size)[:size]}
    return pd.DataFrame(keys | columns).to_csv(sep=separator, index=False)


def seconds(*dates):
    return [pd.Timestamp(date).timestamp() for date in dates]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Tea", "TEA", "tea", "tea", "ale", "ale"], ["ale", "tea"]),
        (["3.000000", "3.000000", "3", "3,0", "1", "1"], ["1", "3"]),
    ],
)
def test_spellings_of_a_label_are_one_class(read_tables, labels, classes):
    source = read_tables(table(label=labels * 2))
    assert (source.class_names, source.labels[:6].tolist()) == (classes, [1, 1, 1, 1, 0, 0])
    assert any(note.startswith("Merged spellings in 'label'") for note in source.notes)
    assert len(read_tables(table(label=labels * 2), exact=True).class_names) == 4


def test_spellings_of_a_category_are_one_in_training_and_prediction(read_tables, stored_encoder):
    nodes = table(town=["Ely", "ELY", "Ely", "Rye"], zone=["1.0", "2.0", "2.0", "1.0"])
    encoder = stored_encoder(read_tables(nodes, categorical="zone"))
    assert encoder.categories == {"town": ["Ely", "Rye"], "zone": ["1.0", "2.0"]}
    new = read_tables("id,town,zone\nAl,RYE,2\n", None, encoder)
    assert new.attributes.frame.to_dict("list") == {"town": ["Rye"], "zone": ["2.0"]}


@pytest.mark.parametrize("column", ["label", "gene"])
@pytest.mark.parametrize("codes", [["BB", "Bb", "bb"], ["AaBb", "aaBB", "AABB", "ccdd"], ["mW", "MW", "kW"]])
def test_codes_that_differ_only_in_case_are_asked_about(read_tables, column, codes):
    nodes = table(**{column: codes * 4})
    with pytest.raises(GraphSSLError, match=r"only in letter case.* --data\.exact true .* --data\.exact false"):
        read_tables(nodes)
    source = read_tables(nodes, exact=True)
    assert set(source.class_names if column == "label" else source.attributes.frame[column]) == set(codes)


def test_a_lone_slip_in_a_code_is_merged(read_tables):
    assert set(read_tables(table(land=["UK", "FR"] * 5 + ["uk"])).attributes.frame["land"]) == {"UK", "FR"}


@pytest.mark.parametrize("marker", ["Unknown", "?", "NA", "-1", "-1.0", "-100", "#VALUE!", "(not set)", "<unk>"])
def test_a_marker_among_classes_must_be_explained(read_tables, marker):
    nodes = table(label=["a", "b", marker] * 3)
    with pytest.raises(GraphSSLError, match=r"line 4: .* --data\.unlabelled .* --data\.labels_are_classes true"):
        read_tables(nodes)
    assert read_tables(nodes, unlabelled=marker.lower().removesuffix(".0")).labels.tolist() == [0, 1, -1] * 3
    assert len(read_tables(nodes, labels_are_classes=True).class_names) == 3
    with pytest.raises(GraphSSLError, match="has no label 'pending'"):
        read_tables(nodes, unlabelled=[marker, "pending"])


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        (["0.5", "2", "7.25"], "an amount"),
        (["$1,50", "$2,00", "$9,99"], "an amount"),
        ([str(age) for age in range(18, 60)], "an amount"),
        ([str(percent) for percent in range(101)], "an amount"),
        (["₹200", "₹450", "₹900"], "an amount"),
        (["a", "b", "b."], "nearly 'b'"),
        (["4", "5", "5.000"], "nearly '5'"),
        (["a", "b", "c|d"], "a list"),
        (["a", "b", "b, c"], "a list"),
        (["a", "b", "a/b"], "a list"),
        (["a, b", "c", "b, d"], "a list"),
        (["a", "b", "a#b"], "a list"),
        (["#a", "#b", "#a #b"], "a list"),
        (["[a]", "[b]", "[c]", "[a b]", "[b c]"], "a list"),
        (["a", "b", "c", "a b", "b c"], "a list"),
    ],
)
def test_amounts_lists_and_slips_are_no_classes(read_tables, labels, doubt):
    with pytest.raises(GraphSSLError, match=f"(is|may be) {doubt}"):
        read_tables(table(label=labels * 3))
    assert len(read_tables(table(label=labels * 3), labels_are_classes=True).class_names) == len(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["-1", "1"],
        ["none", "fraud"],
        ["R&D", "Arts, Culture", "HR"],
        ["West", "South", "South West"],
        ["Ely, UK", "Rye, UK", "Pau, FR"],
        list(range(20)),
        ["agree", "disagree", "neutral", "strongly agree", "strongly disagree", "mildly agree", "mildly disagree"],
        ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG", "I-ORG"],
        ["A", "A+", "A-", "B", "B+", "B-"],
    ],
)
def test_ordinary_classes_raise_no_question(read_tables, labels):
    assert len(read_tables(table(label=labels * 3)).class_names) == len(labels)


def test_a_table_has_one_decimal_mark(read_tables):
    assert read_tables(table(pay=["4.200", "950"], size=["1,5", "2"])).attributes.frame["pay"].tolist() == [4200, 950]
    assert read_tables(table(pay=["4.200", "1.050"])).attributes.frame["pay"].tolist() == [4.2, 1.05]
    for columns, options, message in [
        ({"pay": ["4.200", "1.050"], "size": ["1,5", "2"]}, {}, "could be 4.2 or, going by '1,5' .* 4200"),
        ({"pay": ["4.200", "950"]}, {}, "could be 4.2 or 4200"),
        ({"pay": ["4.200", "1.050"], "debt": ["1,200", "5"]}, {}, "could be 1200 or 1.2"),
        ({"pay": ["4.25", "1"], "size": ["1,5", "2"]}, {}, "needs --data.decimal comma, but '4.25'"),
        ({"pay": ["4.25", "1,5"]}, {}, "line 3: '1,5' in column 'pay' does not fit the decimal point"),
        ({"pay": ["4.200", "1"], "size": ["1,5", "2"]}, {"decimal": "point"}, "contradicts --data.decimal point"),
    ]:
        with pytest.raises(GraphSSLError, match=message):
            read_tables(table(**columns), **options)


def test_a_run_keeps_its_decimal_mark_until_a_file_proves_another(read_tables, stored_encoder):
    encoder = stored_encoder(read_tables(table(pay=["4.200", "950"]), decimal="comma"))
    assert read_tables(table(pay=["1.500"]), None, encoder).attributes.frame["pay"].tolist() == [1500]
    assert read_tables(table(pay=["1.500", "2.5"]), None, encoder).attributes.frame["pay"].tolist() == [1.5, 2.5]
    without_commas = stored_encoder(read_tables(table(pay=["4.2", "9.5"])))
    with pytest.raises(GraphSSLError, match="could be 1500 or 1"):
        read_tables(table(pay=["1,500"]), None, without_commas)


def test_a_run_with_decimal_commas_never_takes_a_thousand_for_one(read_tables, stored_encoder):
    encoder = stored_encoder(read_tables(table(pay=["420,5", "95"])))
    with pytest.raises(GraphSSLError, match=r"could be 1\.25 or 1250"):
        read_tables(table(pay=["1.250"]), None, encoder)


def test_true_numbers_beside_text_have_no_decimal_mark():
    nodes = {"id": range(3), "label": [*"aba"], "pay": [1.125, "NA", 100], "size": ["1,5", "2", "3"]}
    nodes["fee"] = [Decimal("2.500"), Decimal(300), None]
    attributes = read_own(FileOptions(pd.DataFrame(nodes))).attributes.frame
    np.testing.assert_array_equal(attributes, [[1.125, 1.5, 2.5], [np.nan, 2, 300], [100, 3, np.nan]])


@pytest.mark.parametrize("marker", ["unknown", "-999", "-1", "-99999", "-2147483648", "-9223372036854775808"])
def test_a_marker_among_numbers_must_be_explained(read_tables, marker):
    nodes = table(age=["31", "45", "27", "60", *[marker] * 6])
    with pytest.raises(GraphSSLError, match=rf"line 6: .*--data\.missing '{marker}'"):
        read_tables(nodes)
    assert read_tables(nodes, missing=marker).attributes.frame["age"].isna().sum() == 6


@pytest.mark.parametrize("cells", [["-999.000", "0", "1"], ["-999,00", "-12,5", "8,25"]])
def test_a_marker_is_found_and_blanked_by_its_value(read_tables, cells):
    with pytest.raises(GraphSSLError, match=r"line 2: -999 stands apart .* --data\.missing '-999' if"):
        read_tables(table(heat=cells))
    assert read_tables(table(heat=cells), missing="-999").attributes.frame["heat"].isna().tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("marker", [-1, -999])
def test_a_marker_in_one_new_row_must_be_explained_unless_the_run_saw_negatives(read_tables, stored_encoder, marker):
    encoder = stored_encoder(read_tables(table(age=[31, 45, 28], debt=[-700, 40, 9])))
    with pytest.raises(GraphSSLError, match=f"{marker} stands apart in column 'age'"):
        read_tables(table(age=[marker], debt=[5]), None, encoder)
    assert read_tables(table(age=[30], debt=[marker]), None, encoder).attributes.frame["debt"].tolist() == [marker]


@pytest.mark.parametrize("values", [[-1, 1], [-1, 0, 1, 2, 35], [-1, 0.2, 0.4, 0.7, 1], [-99, -80, 40]])
def test_negative_numbers_among_their_like_raise_no_question(read_tables, values):
    assert read_tables(table(heat=values)).attributes.frame["heat"].tolist() == values


def test_a_marker_can_be_declared_a_number(read_tables):
    assert read_tables(table(heat=[-9, 4, 11, 25, 30]), missing="none").attributes.frame["heat"].min() == -9


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y",
     "%Y-%m-%dT%H:%M:%SZ", "%a %b %d %H:%M:%S +0000 %Y", "%b %d, %y", "%Y年%m月%d日", "%Y. %m. %d.",
     "%Y-%m-%dT01:00:00+01:00[Europe/Berlin]", "%B %d,%Y", "%Y-%b-%d", "%d/%b/%Y:00:00:00 +0000", "%d.%m.%y 0000",
     "%a %b %d %Y 09:00:00 GMT+0900 (Japan Standard Time)", "%Y-%m-%d 05:30 UTC+5:30", "%Y-%m-%d 1:00 am CET"],
)  # fmt: skip
def test_a_date_is_a_number(read_tables, spelling):
    dates = ["2021-03-04", "1965-11-25", "2021-03-04"]
    nodes = table(day=[*(pd.Timestamp(date).strftime(spelling) for date in dates), "NA", "NaT"])
    np.testing.assert_array_equal(read_tables(nodes).attributes.frame["day"], [*seconds(*dates), np.nan, np.nan])


@pytest.mark.parametrize("zone", ["GMT-0500", "UTC-5", "-05:00", "EST", "-0500 EST", "GMT-05:00 (Eastern Time)"])
def test_a_zone_west_of_greenwich_is_behind_it(read_tables, zone):
    frame = read_tables(table(at=[f"Tue Mar 05 2024 22:00:00 {zone}", ""])).attributes.frame
    assert frame["at"][0] == seconds("2024-03-06 03:00")[0]


def test_a_databases_null_is_a_missing_number_or_date(read_tables):
    frame = read_tables(table(age=["31", r"\N"], day=[r"\N", "2024-01-31"])).attributes.frame
    np.testing.assert_array_equal(frame, [[31, np.nan], [np.nan, *seconds("2024-01-31")]])


@pytest.mark.parametrize("text", ["don't know", r"n\a", "$none", "not `known`"])
def test_a_remedy_keeps_the_users_text(read_tables, text):
    """The check of remedies pastes each into a shell's parser and into Python."""
    with pytest.raises(GraphSSLError, match=r"is not a number like the others.* --data\.missing"):
        read_tables(table(age=["31", "45", "27", text]))


def test_an_address_is_no_number_and_tells_no_decimal_mark(read_tables):
    hosts = ["172.200.100.150", "172.200.100.151", "10.0.0.1"]
    frame = read_tables(table(",", host=hosts, load=["2.500", "1.125", "3.000"])).attributes.frame
    assert frame.to_dict("list") == {"host": hosts, "load": [2.5, 1.125, 3]}


def test_a_month_or_quarter_is_its_first_day(read_tables):
    nodes = table(month=["Mar-21", "2021Q2", "May 2021", "2021-06"])
    assert read_tables(nodes).attributes.frame["month"].tolist() == seconds("2021-03", "2021-04", "2021-05", "2021-06")


@pytest.mark.parametrize("cells", [["1/4000", "1/8000"], ["1:2", "3:1"]])
def test_fractions_are_no_months_or_times(read_tables, cells):
    assert read_tables(table(ratio=cells)).attributes.frame["ratio"].tolist() == cells


def test_times_are_numbers_and_lookalikes_are_not(read_tables):
    nodes = table(
        at=["10:30:00+01:00", "1 PM"], took=["0 days 00:01:00", "25:00:00"], a=["May", "June"], b=["1.2.10", "3-4"]
    )
    assert read_tables(nodes).attributes.frame.to_dict("list") == {
        "at": [34200, 46800], "took": [60, 90000], "a": ["May", "June"], "b": ["1.2.10", "3-4"],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024", "03/04/2024"], "could start with the day or the month"),
        (["13/02/2024", "03/14/2024"], "needs --data.date_order month_first"),
        (["24-01-31", "24-02-05", "24-03-17"], "may start with the year"),
        (["13/01/2024", "2024-02-01", "14/01/2024"], "has another format than .* may be swapped"),
        (["31.01.2024", "01/02/2024"], "has another format than"),
        (["2024-01-31 09:00 IST", "2024-02-01 09:00 IST"], "ends in 'IST', .* such as -05:00"),
        (["31 Jan 2024 09:00", "1 Feb 2024 09:00 or 10:00"], "is not a date"),
        (["2024-01-31", "2024-02-31"], "'2024-02-31' in column 'day' is not a date"),
        (["2024-01-31", "2024-02-01", "soon"], "'soon' in column 'day' is not a date"),
    ],
)
def test_doubtful_dates_get_a_message(read_tables, dates, message):
    with pytest.raises(GraphSSLError, match=message):
        read_tables(table(day=dates))


def test_a_run_keeps_its_date_order_which_never_applies_to_iso_dates(read_tables, stored_encoder):
    encoder = stored_encoder(read_tables(table(day=["01/02/2024", "03/04/2024"]), date_order="day_first"))
    new = read_tables(table(day=["05/06/2024", "2024-05-06"]), None, encoder)
    assert new.attributes.frame["day"].tolist() == seconds("2024-06-05", "2024-05-06")


@pytest.mark.parametrize(
    "cell",
    ["1,0.5,{}", "[1, 0.5, {}]", "[1.  0.5 {}. ]", "1;0,5;{}", "(1, .5, {})", "c(1, 0.5, {})", "tensor([1., 0.5, {}])",
     "[np.int64(1), np.float64(0.5), np.int64({})]"],
)  # fmt: skip
def test_a_list_in_a_cell_is_a_feature_per_element(read_tables, stored_encoder, cell):
    nodes = table(v=[cell.format(3), cell.format(4), ""])
    source = read_tables(nodes)
    np.testing.assert_array_equal(source.attributes.frame, [[1, 0.5, 3], [1, 0.5, 4], [np.nan] * 3])
    assert read_tables(nodes, None, stored_encoder(source)).attributes.frame["v_2"].tolist()[:2] == [3, 4]


@pytest.mark.parametrize("cell", ["(250)", "+44 20 7946", "1,23,456"])
def test_what_only_resembles_a_list_is_not_split(read_tables, cell):
    assert read_tables(table(v=[cell] * 2)).attributes.frame.to_dict("list") == {"v": [cell] * 2}


def test_new_lists_are_as_long_as_the_runs(read_tables, stored_encoder):
    encoder = stored_encoder(read_tables(table(v=["[1, 2]", "[3, 4]"])))
    np.testing.assert_array_equal(
        read_tables(table(V=["5,6", ""]), None, encoder).attributes.frame, [[5, 6], [np.nan] * 2]
    )
    with pytest.raises(GraphSSLError, match="is not a list of 2 numbers"):
        read_tables(table(v=["[1, 2, 3]"]), None, encoder)


def test_lists_of_several_lengths_get_a_message(read_tables):
    with pytest.raises(GraphSSLError, match=r"line 3: .* is not a list of 3 numbers"):
        read_tables(table(v=["[1, 2, 3]", "[1, 2]"]))
    assert read_tables(table(v=["[1, 2, 3]", "[1, 2]"]), ignore="v").attributes is None


def test_multiple_choices_overrule_no_other_columns_points(read_tables):
    nodes = table(",", picks=["2,4", "1", "1,2", "3"], mark=["2.125", "300", "1.500", "4.750"])
    with pytest.raises(GraphSSLError, match=r"could be 2\.125 or, .* --data.categorical 'picks'"):
        read_tables(nodes)
    for options in ({"decimal": "point"}, {"categorical": "picks"}):
        frame = read_tables(nodes.replace("300", "3.000"), **options).attributes.frame
        assert (frame["mark"][0], frame["picks"][0]) == (2.125, "2,4")
    assert read_tables(nodes, decimal="comma").attributes.frame["mark"][0] == 2125


@pytest.mark.parametrize(
    "cells",
    [["Drama|War", "War", "Drama"], ["a,b", "b", "b,c"], ["3|5", "4", "1|2|3"], ["a red hat", "a hat", "no hat"]],
)
def test_tags_and_phrases_stay_plain_strings(read_tables, cells):
    column = read_tables(table(about=cells)).attributes.frame["about"]
    assert column.tolist() == cells and not isinstance(column.dtype, pd.CategoricalDtype)


def test_pythons_lists_of_words_become_plain_strings():
    nodes = pd.DataFrame({"id": range(3), "label": [*"aba"], "tags": [["p", "q"], {"q", "p"}, np.array(["r"])]})
    assert read_own(FileOptions(nodes)).attributes.frame["tags"].tolist() == ["['p', 'q']", "['p', 'q']", "['r']"]


@pytest.mark.parametrize("width", [8, 70])
def test_a_string_of_bits_is_an_indicator_per_bit(read_tables, stored_encoder, width):
    bits = np.random.default_rng(0).integers(0, 2, (6, width))
    nodes = table(bits=["".join(map(str, row)) for row in bits])
    source = read_tables(nodes)
    assert source.attributes.frame.to_numpy().tolist() == bits.tolist()
    assert read_tables(table(bits=["1" * width]), None, stored_encoder(source)).attributes.frame.sum().sum() == width


@pytest.mark.parametrize("codes", [["0150", "W1 2AB", "4000"], ["02134", "90210", "10001"]])
def test_codes_with_leading_zeros_are_categories(read_tables, stored_encoder, codes):
    assert sorted(stored_encoder(read_tables(table(area=codes * 3))).categories["area"]) == sorted(codes)


def test_minutes_and_seconds_are_a_duration_in_new_rows_too(read_tables, stored_encoder):
    source = read_tables(table(lap=["9:05", "31:10", "1:02:03"]))
    assert source.attributes.frame["lap"].tolist() == [545, 1870, 3723]
    assert read_tables(table(lap=["10:00"]), None, stored_encoder(source)).attributes.frame["lap"].tolist() == [600]


@pytest.mark.parametrize("tick", ["1", "yes"])
def test_a_box_that_is_ticked_or_blank_is_an_indicator(read_tables, stored_encoder, tick):
    source = read_tables(table(member=[tick, "", "", tick]))
    assert source.attributes.frame["member"].tolist() == [1, 0, 0, 1]
    assert read_tables(table(member=[""]), None, stored_encoder(source)).attributes.frame["member"].tolist() == [0]


def test_a_vector_that_numpy_abridged_is_called_incomplete(read_tables):
    nodes = table(v=[str(row) for row in np.random.default_rng(0).normal(size=(2, 1001))])
    with pytest.raises(GraphSSLError, match=r"saved with '\.\.\.' .* incomplete"):
        read_tables(nodes)
    assert read_tables(nodes, ignore="v").attributes is None


def old_encoder(version, *numbers, **categories):
    scaling = {"names": list(numbers), "mean": [0] * len(numbers), "scale": [1] * len(numbers)}
    encoder = {"kind": "table", "continuous": scaling, "counts": [], "categories": categories, "text": {}}
    if version == 2:
        encoder["reading"] = {"dates": [], "signed": [], "lists": {}}
    return Encoder.from_json(upgrade_manifest({"format": version, "encoder": encoder}, Path())["encoder"])


def test_a_run_of_format_2_asks_no_newer_question(read_tables):
    encoder = old_encoder(2, "pay", "size", "visits")
    nodes = table(id=["1e+05", "100000"], pay=["4.200", "1.050"], size=["1,5", "2"], visits=[-99999, 3])
    new = read_tables(nodes, "a,b,day\n1e+05,100000,2020-01-31\n", encoder)
    assert new.attributes.frame.to_dict("list") == {"pay": [4200, 1050], "size": [1.5, 2], "visits": [-99999, 3]}
    assert new.adjacency.nnz == 2


def test_a_run_of_format_1_merges_no_spellings_and_knows_no_dates(read_tables):
    encoder = old_encoder(1, "age", day=["2024-01-31"], town=["Ely"])
    new = read_tables(
        table(id=["1", "1.0"], age=[-999, 5], day=["2024-01-31"] * 2, town=["ELY"] * 2), None, encoder, exact=True
    )
    assert (new.node_names.tolist(), new.attributes.frame.iloc[0].tolist()) == (
        ["1", "1.0"],
        [-999, "2024-01-31", "ELY"],
    )


@pytest.mark.parametrize(
    ("separator", "pay", "decimal", "expected"),
    [
        ("\t", ["4.200", "950"], None, 4.2),
        ("\t", ["4.200", "NA"], None, 4200),
        (";", ["4.200", "950"], None, 4200),
        (";", ["4.25", "950"], None, 4.25),
        ("\t", ["4,200", "950"], "point", 4200),
    ],
)
def test_a_run_of_format_1_has_a_decimal_mark_per_column(read_tables, separator, pay, decimal, expected):
    nodes, edges = table(separator, pay=pay, size=["1,5", "2"]), "a,b,weight\nn0,n1,1.250\nn1,n1,300\n"
    new = read_tables(nodes, edges, old_encoder(1, "pay", "size"), decimal=decimal)
    assert (new.attributes.frame.iloc[0].tolist(), new.adjacency[0, 1]) == ([expected, 1.5], 1.25)
