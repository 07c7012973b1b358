"""Files that are not read as they are, each with a way to convert it."""

from pathlib import Path

from graphssl.data.file_options import format_suffix
from graphssl.data.own.table import InputTable
from graphssl.utils.errors import GraphSSLError

_SAVE_EDGES = ".to_csv('converted.csv', index=False)"
# By suffix: what the format is called, how such a file starts, and Python that makes an edge table of it.
EDGE_FORMATS: dict[str, tuple[str, tuple[str, ...], str]] = {
    ".mtx": (
        "Matrix Market",
        ("%%matrixmarket",),
        "import pandas, scipy; m = scipy.sparse.coo_array(scipy.io.mmread({file})); "
        "pandas.DataFrame(dict(source=m.row + 1, target=m.col + 1, weight=m.data))" + _SAVE_EDGES,
    ),
    ".net": (
        "Pajek",
        ("*vertices", "*network"),
        "import networkx as nx; g = nx.read_pajek({file}); "
        "nx.to_pandas_edgelist(nx.relabel_nodes(g, dict(g.nodes(data='id'))))" + _SAVE_EDGES,
    ),
}


def refuse_other_formats(path: Path, text: str = "") -> None:
    for suffix, (name, start, code) in EDGE_FORMATS.items():
        if format_suffix(path) == suffix or text[:20].lower().startswith(start):
            raise GraphSSLError(
                f"{path} is a {name} file. This Python makes converted.csv of it, for --data.edges, with nodes "
                f"numbered from 1: `{code.format(file=repr(str(path)))}`"
            )


def matrix_as_edges(table: InputTable, extra_rows: int, is_named: bool) -> GraphSSLError:
    """A row more than columns is a header, and a column more than rows is names. A matrix that `is_named` has both."""
    layout, remark = ("index_col=0)", "") if is_named else ("header=None)", ", with nodes numbered from 0")
    if abs(extra_rows) == 1:
        along_one_edge = {1: "header=0); m.index = m.columns", -1: "header=None, index_col=0); m.columns = m.index"}
        layout, remark = along_one_edge[extra_rows], ""
    load = f"import pandas; m = pandas.read_csv({table.origin!r}, sep=None, engine='python', {layout}; "
    if not table.separator:
        load, remark = "", ", once it is a DataFrame m whose rows and columns are named by node"
    return GraphSSLError(
        f"{table.origin} is a matrix, but an edge table has a row per edge. This Python makes converted.csv of it"
        f"{remark}: `{load}s = m.stack(); "
        "s[s.fillna(0) != 0].rename_axis(['source', 'target']).rename('weight').to_csv('converted.csv')`"
    )


def pickled_array(origin: str, name: str) -> GraphSSLError:
    return GraphSSLError(
        f"{origin}: '{name}' is a pickled object, which could run code and is never loaded. If you trust the file, "
        f"this Python makes plain.mat of it, for --data.graph: `import numpy, scipy; z = numpy.load({origin!r}, "
        "allow_pickle=True); scipy.io.savemat('plain.mat', {k: z[k].tolist() for k in z})`"
    )
