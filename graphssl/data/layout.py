"""What reading a user's files found out about them. A run stores it, so that new files are read alike."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class TableLayout:
    """One kind of node's table.

    Attributes:
        id: The column of ids.
        columns: The `name_key` of each column, by which a new table is matched with its kind.
        dates: The features that are dates or times. Those in `minutes` write 12:10 for 730 seconds.
        signed: The features that had negative values, and so have no code such as -999. None stands for all.
        lists: The length of the lists in each column that holds lists of numbers, by its `name_key`.
        ticked: The features that hold only 1 and blank.
    """

    id: str | None = None
    columns: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    minutes: list[str] = field(default_factory=list)
    signed: list[str] | None = None
    lists: dict[str, int] = field(default_factory=dict)
    ticked: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LogLayout:
    """One edge table of a timed graph.

    Attributes:
        header: The `name_key` of each column, by which a new table is matched with this one.
        columns: Those that are used, and what each holds.
        actor: The one column of ids, if the table lists events and not edges.
        ends: The `name_key` of the column of sources, and then that of the targets.
        relation: The column of relations, if there is one.
        categories: The commonest values of each column of categories, so that new ones are spelt alike.
    """

    header: list[str]
    columns: dict[str, Literal["numbers", "categories", "lists"]]
    actor: str | None
    is_dated: bool
    is_directed: bool
    ends: list[str] = field(default_factory=list)
    relation: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Clock:
    """How the rows of a timed graph are dated.

    Attributes:
        described: Their column and its range, for a message.
        second: Its length in the unit of the times, unless they are mere numbers.
        step: Every row's time is a multiple of this many seconds, or it is 0.
        has_zone: True if some rows name a time zone, and False if some do not.
        grid: The longest span, such as a day, that an edge stands for while it keeps the time of the span's start.
    """

    described: str
    first: float
    last: float
    second: float | None
    step: float
    has_zone: list[bool]
    grid: float = 0


@dataclass(frozen=True)
class CellRules:
    """How cells are understood. A stored run keeps the rules that it was trained under.

    Attributes:
        decimal_marks: Whether one mark holds for all tables, for each table, or for each column.
        lowest_code: A number below this is never taken for the code of a missing value.
        exponent_ids: The id 1e+05 is 100000.
        unwraps_json: A node's or an edge's fields may be nested under `data` or `attributes`.
        joins_earlier_rows: A dated row gets another table's latest values, and not only those of its own date.
        compact_dates: The time 20240131 is a date, and no plain number.
    """

    decimal_marks: Literal["shared", "per_table", "per_column"] = "shared"
    lowest_code: int | None = None
    exponent_ids: bool = True
    unwraps_json: bool = True
    joins_earlier_rows: bool = True
    compact_dates: bool = True


@dataclass(frozen=True)
class Layout:
    """The files of one graph.

    Attributes:
        tables: By kind of node. Where there is only one kind, it is called "".
        kinds: All kinds of node if there are several, including those that only edges name.
        ends: For each edge table, the `name_key` of its two ends, and then their two kinds.
        settled: The conventions of the cells, by what they explain: ".", ",", "/", "list", "time" or "weight".
        logs: The edge tables of a timed graph, by name.
        labelled_kinds: In a timed graph, the kinds of node whose rows are predicted.
        record_columns: In a timed graph, the `name_key` of each column that came from a table with dates of its own.
        options: `--data.*` settings that hold for this run whatever its config says.
    """

    tables: dict[str, TableLayout] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)
    ends: list[list[str]] = field(default_factory=list)
    settled: dict[str, str] = field(default_factory=dict)
    rules: CellRules = field(default_factory=CellRules)
    options: dict[str, Any] = field(default_factory=dict)
    logs: dict[str, LogLayout] = field(default_factory=dict)
    labelled_kinds: list[str] = field(default_factory=list)
    record_columns: list[str] = field(default_factory=list)
    clock: Clock | None = None
