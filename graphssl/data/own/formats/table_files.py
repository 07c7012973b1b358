"""Reading a table from a file of any format, or from a DataFrame."""

import json
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from graphssl.data.file_options import GRAPH_SUFFIXES, format_suffix
from graphssl.data.own.conversions import refuse_other_formats
from graphssl.data.own.formats.delimited import HEADER_SEARCH_ROWS, column_names, header_rank, read_delimited
from graphssl.data.own.formats.networks import edge_table
from graphssl.data.own.inputs import (
    existing_file,
    first_bytes,
    parsing,
    read_bytes,
    read_text,
    require_memory,
    unzipped_size,
)
from graphssl.data.own.table import InputTable, cell_text, from_frame, from_records
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.text import counted

MEMORY_PER_SHEET_BYTE = 4
MEMORY_PER_PARQUET_CELL = 32
PARQUET_START = b"PAR1\x15"
JSON_RECORD = re.compile(r'\[?\s*\{\s*"[^"]*"\s*:')
# Two nodes and a dictionary of attributes: 0 1 {'weight': 2}
NETWORKX_EDGE = re.compile(r"[^\s,]+([ \t,])[^\s,]+\1\{('.*)?\}\r?(\n|$)")
NUMPY_SCALAR = re.compile(r"np\.\w+\((.*?)\)")  # networkx writes np.float64(2.0), but cannot read it.


def read_table(
    source: Any,
    wanted: Sequence[str],
    header: bool = True,
    encoding: str | None = None,
    called: str = "the table",
    aliases: Sequence[str] = (),
    separator: str | None = None,
) -> InputTable:
    """`wanted` names the columns that the caller needs, by which the header and the sheet are found.

    Their `aliases` count only in a workbook, since in text a title may well say "from" and "to".
    """
    if isinstance(source, pd.DataFrame):
        return from_frame(called, source)
    if isinstance(source, str | os.PathLike) and any((folder := Path(source).expanduser()).glob("**/*.parquet*")):
        with parsing(folder, "a folder of Parquet files"):
            return _read_parquet(folder)
    path = existing_file(source)
    suffix, start = format_suffix(path), first_bytes(path)
    if suffix in (".xlsx", ".xlsm") or _is_workbook(path):
        with parsing(path, "an Excel workbook"):
            return _read_workbook(path, [*wanted, *aliases], header)
    if suffix in (".parquet", ".pq") or start.startswith(PARQUET_START):
        with parsing(path, "Parquet"):
            return _read_parquet(path)
    if suffix in (".json", ".jsonl", ".ndjson"):
        with parsing(path, "JSON records", "Give a list of objects or one per line, or a whole graph as --data.graph."):
            return _read_json(path, read_text(path, encoding), wanted)
    if suffix in GRAPH_SUFFIXES:
        raise GraphSSLError(f"{path} is a graph file, not a table. Give it as --data.graph.")
    with parsing(path, "a table"):
        text = read_text(path, encoding)
        refuse_other_formats(path, text)
        if JSON_RECORD.match(text):
            return _read_json(path, text, wanted)
        if edge := NETWORKX_EDGE.match(text):
            lines = NUMPY_SCALAR.sub(r"\1", text).splitlines()
            return edge_table(str(path), nx.parse_edgelist(lines, None, edge[1], nx.MultiDiGraph).edges(data=True))
        return read_delimited(path, text, wanted, header, separator)


def _read_json(path: Path, text: str, wanted: Sequence[str]) -> InputTable:
    if lacks_brackets := not text.lstrip().startswith("["):
        text = "[" + re.sub(r"\}(?=[^\S\n]*\n\s*\{)", "},", text) + "]"
    records = json.loads(text)
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("a record is not an object")
    if len(records) == 1 and lacks_brackets:
        records = _records_within(records[0], wanted)
    return from_records(str(path), records, "record")


def _records_within(whole: dict[str, Any], wanted: Sequence[str]) -> list[dict[Any, Any]]:
    """The rows of a table that is one object, as pandas writes it or as a web service wraps it."""
    values, has_wanted_keys = list(whole.values()), header_rank(list(whole), wanted)[0] > 0
    if has_wanted_keys and {type(value) for value in values} in ({dict}, {list}):
        return pd.DataFrame(whole, dtype=object).to_dict("records")
    if has_wanted_keys:
        return [whole]
    if {"columns", "data"} <= whole.keys():
        return [dict(zip(whole["columns"], row, strict=True)) for row in whole["data"]]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and all(isinstance(record, dict) for record in lists[0]):
        return lists[0]
    if values and all(isinstance(value, dict) for value in values) and "elements" not in whole:
        return [{"id": key} | record for key, record in whole.items()]
    if all(isinstance(value, list | dict | bool) for value in values):
        raise ValueError("it holds one object")
    return [whole]


def _is_workbook(path: Path) -> bool:
    with parsing(path, "an archive"):
        return zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists()


def _read_workbook(path: Path, wanted: Sequence[str], header: bool) -> InputTable:
    """Take the sheet with the best header, so that one workbook can hold both nodes and edges."""
    import openpyxl

    require_memory(path, MEMORY_PER_SHEET_BYTE * unzipped_size(path))
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        starts = [
            (sheet, number, {position: cell_text(value) for position, value in row.items()})
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
            for number, row in _sheet_rows(sheet, 1, HEADER_SEARCH_ROWS)
        ]
        if not starts:
            raise GraphSSLError(f"{path} is empty, or starts with no table. Check that it is the right file.")
        best = max(starts, key=lambda start: header_rank(list(start[2].values()), wanted))
        sheet, start, first_row = best if header else starts[0]
        rows = dict(_sheet_rows(sheet, start + header))
        if rows and (empty := set(first_row).difference(*rows.values())):
            formulas = openpyxl.load_workbook(file, read_only=True)[sheet.title]
            for position, cell in next(_sheet_rows(formulas, min(rows)))[1].items():
                if position in empty and str(cell).startswith("="):
                    raise GraphSSLError(
                        f"{path}: column '{first_row[position]}' holds formulas with no saved values. Open the file "
                        "in a spreadsheet program and save it, or delete the column."
                    )
    table = InputTable(str(path), {}, list(rows), form="grid", has_header=header)
    if len(book.worksheets) > 1:
        table.origin += f", sheet '{sheet.title}'"
        table.notes.append(f"Read the sheet '{sheet.title}' of the {len(book.worksheets)} in {path.name}")
    if skipped := sum(other is sheet and number < start for other, number, _ in starts):
        table.notes.append(f"Skipped {counted(skipped, 'row')} above the table in {path.name}")
    used = sorted(set(first_row).union(*rows.values()))
    names = column_names([first_row.get(position, "") for position in range(used[-1] + 1)], used[-1] + 1, header)
    columns = (pd.Series([row.get(position) for row in rows.values()], dtype=object) for position in used)
    return table.add([names[position] for position in used], columns)


def _sheet_rows(sheet: Any, start: int, stop: int | None = None) -> Iterator[tuple[int, dict[int, Any]]]:
    """Only the filled cells, by position, since one formatted cell can make a row 16,384 cells wide."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for number, cells in enumerate(sheet.iter_rows(min_row=start, max_row=stop), start):
        row = {position: _shown_value(cell) for position, cell in enumerate(cells) if cell.value is not None}
        if any(map(cell_text, row.values())):
            yield number, row


def _shown_value(cell: Any) -> Any:
    """Excel keeps the id 007 as the number 7 with the format 000."""
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _read_parquet(path: Path) -> InputTable:
    import pyarrow.dataset

    if path.is_dir() or first_bytes(path).startswith(b"PAR1"):
        parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive" if path.is_dir() else None)
    else:  # The whole file was compressed afterwards.
        parts = pyarrow.dataset.ParquetFileFormat().make_fragment(pyarrow.py_buffer(read_bytes(path)))
    require_memory(path, MEMORY_PER_PARQUET_CELL * parts.count_rows() * len(parts.scanner().projected_schema))
    return from_frame(str(path), parts.to_table().flatten().to_pandas(integer_object_nulls=True))
