"""Fitted preprocessing: from a source's attributes to a feature matrix.

An encoder's `kind` is "none", "counts" or "continuous" (a matrix of counts, or one with numbers), or "table".
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding.columns import MOST_JOINED, Block, Columns, Matrix
from graphssl.data.encoding.scaling import ROWS_TO_SAMPLE, Scaling, chunks, fit_scaling
from graphssl.data.encoding.strings import encode_tags, encode_text, fit_tags, fit_text, holds_phrases
from graphssl.data.encoding.text_model import TextModel
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.utils.errors import GraphSSLError

Encoder = dict[str, Any]

READING, EMBEDDED = "reading", "embedded"
MAX_CATEGORIES = 10_000
NEARLY_UNIQUE = 0.8
# Fewer mostly-zero columns than this are separate measurements, which rescaling by row would destroy.
MIN_COUNT_BLOCK = 10
MAX_COUNT_RATIO = 10
DENSEST_COUNTS = 0.25
MIN_ROWS_TO_SPOT_NUMBERING = 10
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index)$|^unnamed)|[a-z]I[dD]$")


def fit_encoder(attributes: Attributes, rows: np.ndarray) -> Encoder:
    """Fit the preprocessing on `rows` alone, and return it as JSON values."""
    if isinstance(attributes, NodeTable):
        return _fit_table(attributes, rows) if attributes.frame.shape[1] else {"kind": "none"}
    if attributes is None or attributes.shape[1] == 0:
        return {"kind": "none"}
    width = attributes.shape[1]
    if _holds_counts(attributes, rows):
        return {"kind": "counts", "width": width}
    dense = attributes if isinstance(attributes, np.ndarray) else attributes.toarray()
    counts = _count_columns(dense, rows)
    numbers = np.delete(dense, counts, axis=1) if counts else dense
    return {"kind": "continuous", "width": width, "count_columns": counts, **fit_scaling(numbers, rows)}


def fit_text_model(attributes: Attributes, rows: np.ndarray, encoder: Encoder, name: str) -> Encoder:
    """What `encoder` needs to embed its text columns too. Their words stay, as the two together predict best."""
    if not (isinstance(attributes, NodeTable) and encoder.get("text")):
        raise GraphSSLError("--data.text_model needs a column of text, and none was found. Name one with --data.text.")
    model, means, scales = TextModel.asked_for(name), {}, {}
    for column in natural_order(encoder["text"]):
        vectors = model.embed(_strings(attributes.frame[column]).str.strip().tolist())[rows].astype(float)
        # One scale for the whole vector. Standardising each of its hundreds of numbers would drown the other columns.
        spread = float(np.sqrt(np.nanvar(vectors, axis=0).sum()))
        means[column], scales[column] = np.nanmean(vectors, axis=0).round(6).tolist(), round(spread, 6) or 1.0
    return {EMBEDDED: {"model": model._asdict(), "means": means, "scales": scales}}


def encode(attributes: Attributes, encoder: Encoder, num_nodes: int) -> Columns:
    if encoder["kind"] == "none" or (encoder["kind"] == "table" and not any(feature_columns(encoder))):
        return Columns.none(num_nodes)
    if encoder["kind"] == "table":
        return _encode_table(attributes.frame if isinstance(attributes, NodeTable) else pd.DataFrame(), encoder)
    if attributes is None or isinstance(attributes, NodeTable) or attributes.shape[1] != encoder["width"]:
        cells = attributes.frame if isinstance(attributes, NodeTable) else attributes
        raise GraphSSLError(
            f"The run was trained on a matrix of {encoder['width']:,} features, but these nodes have "
            f"{0 if cells is None else cells.shape[1]:,}. Give the new nodes the same features."
        )
    if encoder["kind"] == "counts":
        return replace(Columns.none(num_nodes), counts=[Block("x", _as_counts(attributes))])
    dense = attributes if isinstance(attributes, np.ndarray) else attributes.toarray()
    if not (counts := encoder["count_columns"]):
        return Columns(Block("x", dense), encoder)
    others = np.delete(np.arange(dense.shape[1]), counts)
    sparse = Block("x", _as_counts(dense[:, counts]), list(map(str, counts)))
    return Columns(Block("x", dense[:, others], list(map(str, others))), encoder, [sparse])


def describe_encoder(encoder: Encoder) -> list[str]:
    """Lines that say what became of each column."""
    left_out = encoder.get("left_out", {})
    omissions = {f"Left out, {why}": [name for name in left_out if left_out[name] == why] for why in left_out.values()}
    if encoder["kind"] == "none":
        return [*(f"{role}: {abridged(names)}" for role, names in omissions.items()), "Features: none"]
    if encoder["kind"] == "counts":
        return [f"Features: {encoder['width']:,} counts or indicators, kept sparse"]
    if encoder["kind"] == "continuous":
        counts, heavy = len(encoder["count_columns"]), len(encoder["quantiles"])
        notes = f" ({heavy:,} with heavy tails)" * bool(heavy) + f", and {counts:,} counts, kept sparse" * bool(counts)
        return [f"Features: {encoder['width'] - counts:,} numbers{notes}"]
    numbers = encoder["continuous"]["names"]
    heavy_tailed = [numbers[int(column)] for column in encoder["continuous"]["quantiles"]]
    roles = {
        "Numbers": [name for name in numbers if name not in heavy_tailed],
        "Numbers with heavy tails": heavy_tailed,
        "Counts or indicators, kept sparse": encoder["counts"],
        "Categories, one-hot": [f"{name} ({len(values):,} values)" for name, values in encoder["categories"].items()],
        "Lists of tags": [f"{name} ({len(each['tags']):,} tags)" for name, each in encoder["tags"].items()],
        "Text, TF-IDF": [f"{name} ({_terms(text)})" for name, text in encoder["text"].items()],
        **omissions,
    }
    if embedded := encoder.get(EMBEDDED):
        sizes = [f"{name} ({len(mean):,} numbers)" for name, mean in embedded["means"].items()]
        roles = {**roles, f"Text, also embedded by {embedded['model']['name']}": sizes}
    lines = [f"{role}: {abridged(names)}" for role, names in roles.items() if names]
    return lines if any(feature_columns(encoder)) else [*lines, "Features: none"]


def feature_columns(encoder: Encoder) -> tuple[list[str], list[str]]:
    """The columns that a table must have for this encoder: those of numbers, and those of strings."""
    if encoder["kind"] != "table":
        return [], []
    strings = [name for role in ("categories", "tags", "text") for name in encoder[role]]
    return [*encoder["continuous"]["names"], *encoder["counts"]], strings


def column_origins(encoder: Encoder) -> list[str]:
    """For each feature that `encode` makes, the numbers first, the name of the column that it came from."""
    if encoder["kind"] != "table":
        counts = encoder.get("count_columns", [])
        return [f"x {column}" for column in (*np.delete(np.arange(encoder.get("width", 0)), counts), *counts)]
    widths: dict[str, Callable[[Any], int]] = {
        "categories": len,
        "tags": lambda tags: len(tags["tags"]),
        "text": lambda text: len(text["terms"]) + (len(text["ngrams"]["terms"]) if text["ngrams"] else 0),
    }
    embedded = [name for name, mean in encoder.get(EMBEDDED, {}).get("means", {}).items() for _ in mean]
    origins = [*encoder["continuous"]["names"], *embedded, *encoder["counts"]]
    for role, width in widths.items():
        origins += [name for name in natural_order(encoder[role]) for _ in range(width(encoder[role][name]))]
    return origins


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that `f2` precedes `f10`, in any letter case."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name.lower()), name))


def abridged(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def _terms(text: Encoder) -> str:
    return f"{len(text['terms']):,} words" + (f", {len(text['ngrams']['terms']):,} n-grams" if text["ngrams"] else "")


def _count_columns(matrix: np.ndarray, rows: np.ndarray) -> list[int]:
    """A block of words beside a few numbers, such as positional encodings."""
    sample = matrix[rows[:: 1 + len(rows) // ROWS_TO_SAMPLE]]
    columns = np.flatnonzero(np.count_nonzero(sample, axis=0) < DENSEST_COUNTS * len(sample))
    columns = columns[~(matrix[np.ix_(rows, columns)] < 0).any(axis=0)]
    return columns.tolist() if len(columns) >= MIN_COUNT_BLOCK else []


def _holds_counts(matrix: Matrix, rows: np.ndarray) -> bool:
    nonzero, binary = 0, True
    for chunk in chunks(matrix, rows) if isinstance(matrix, np.ndarray) else [matrix[rows].data]:
        if (chunk < 0).any():
            return False
        positive = int(np.count_nonzero(chunk > 0))
        nonzero += positive
        binary &= positive == np.count_nonzero(chunk == 1)
    width = matrix.shape[1]
    return bool(binary or (width >= MIN_COUNT_BLOCK and 2 * nonzero < len(rows) * width))


def _as_counts(matrix: Matrix) -> sp.csr_array:
    """A missing or negative count, which only rows unseen in fitting can hold, becomes zero."""
    counts = sp.csr_array(matrix, dtype=np.float32)
    if not (counts.has_canonical_format and counts.data.min(initial=0) >= 0):
        counts = counts.copy()
        counts.sum_duplicates()
        np.fmax(counts.data, 0, out=counts.data)
        counts.eliminate_zeros()
    return counts


def _fit_table(given: NodeTable, rows: np.ndarray) -> Encoder:
    table = given.frame
    seen = table.iloc[rows]
    encoder: Encoder = {"kind": "table", "categories": {}, "tags": {}, "text": {}, "left_out": {}}
    encoder[READING] = given.reading
    numeric = []
    for name in natural_order(table.columns):
        if name in given.text:
            _fit_text(name, _strings(seen[name]), 1, encoder)
        elif pd.api.types.is_numeric_dtype(seen[name]):
            numeric.append(name)
        else:
            _fit_strings(name, seen[name], encoder)

    numbers = _numbers(seen, numeric)
    non_negative = ~(numbers < 0).any(axis=0)
    nonzero = (numbers > 0).sum(axis=0)
    binary = non_negative & (nonzero == (numbers == 1).sum(axis=0))
    mostly_zero = non_negative & (nonzero < (numbers == 0).sum(axis=0))
    in_block = mostly_zero & (mostly_zero.sum() >= MIN_COUNT_BLOCK)
    if in_block.any():
        # An amount of money among flags or counts would drown them when the row is rescaled.
        typical = np.nansum(numbers, axis=0) / np.maximum(nonzero, 1)
        unit = 1 if (binary & (nonzero > 0)).any() else np.median(typical[in_block & (nonzero > 0)].tolist() or [1])
        in_block &= typical <= MAX_COUNT_RATIO * unit
    encoder["counts"], continuous = [], []
    for index, name in enumerate(numeric):
        values = numbers[:, index][~np.isnan(numbers[:, index])]
        if in_block[index]:
            encoder["counts"].append(name)
        elif len(values) == 0 or values.min() == values.max():
            encoder["left_out"][name] = "constant"
        elif binary[index]:
            encoder["counts"].append(name)
        elif _numbers_the_nodes(name, values, len(table)):
            encoder["left_out"][name] = "like an id"
        else:
            continuous.append(name)
    scaling = fit_scaling(_numbers(seen, continuous), np.arange(len(seen)))
    return {**encoder, "continuous": {"names": continuous, **scaling}}


def _numbers_the_nodes(name: str, values: np.ndarray, num_nodes: int) -> bool:
    """Files are often sorted by class, so a row number would give the label away."""
    consecutive = len(values) >= MIN_ROWS_TO_SPOT_NUMBERING and np.ptp(values) < num_nodes
    suspect = consecutive or ID_NAME.search(name)
    return bool(suspect and (values % 1 == 0).all() and len(np.unique(values)) == len(values))


def _fit_strings(name: str, column: pd.Series, encoder: Encoder) -> None:
    counts = _strings(column).value_counts().sort_index()
    filled = counts.drop("", errors="ignore")
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if len(counts) < 2:
        encoder["left_out"][name] = "constant"
    elif not declared and (tags := fit_tags(filled)):
        encoder["tags"][name] = tags
    elif not declared and holds_phrases(filled):
        _fit_text(name, _strings(column), 2, encoder)
    elif not declared and len(filled) > max(2, NEARLY_UNIQUE * filled.sum()):
        encoder["left_out"][name] = "nearly unique (--data.text reads such a column as text)"
    else:
        encoder["categories"][name] = natural_order(filled.nlargest(MAX_CATEGORIES).index)


def _fit_text(name: str, texts: pd.Series, fewest_uses: int, encoder: Encoder) -> None:
    if text := fit_text(texts, fewest_uses):
        encoder["text"][name] = text
    else:
        encoder["left_out"][name] = "no words" + " that recur" * (fewest_uses > 1)


def _encode_table(table: pd.DataFrame, encoder: Encoder) -> Columns:
    needed = [name for names in feature_columns(encoder) for name in names]
    if not set(needed) <= set(table.columns):
        raise GraphSSLError(f"The run needs a node table with the columns {abridged(needed)}.")
    numbers, counts, blocks = encoder["continuous"]["names"], encoder["counts"], []
    if counts:
        blocks.append(Block("", _as_counts(_numbers(table, counts)), counts))
    for name in natural_order(categories := encoder["categories"]):
        blocks.append(Block(name, _one_hot(_strings(table[name]), categories[name]), categories[name]))
    for name in natural_order(tags := encoder["tags"]):
        blocks.append(Block(name, encode_tags(_strings(table[name]), tags[name]), tags[name]["tags"]))
    for name in natural_order(text := encoder["text"]):
        blocks += [
            Block(f"{name} {kind}", *part) for kind, part in encode_text(_strings(table[name]), text[name]).items()
        ]
    dense, scaling = Block("", _numbers(table, numbers), numbers), encoder["continuous"]
    if embedded := encoder.get(EMBEDDED):
        dense, scaling = _with_embeddings(dense, scaling, table, embedded)
    return Columns(dense, scaling, blocks, encoder.get("most_joined", MOST_JOINED))


def _with_embeddings(dense: Block, scaling: Scaling, table: pd.DataFrame, embedded: Encoder) -> tuple[Block, Scaling]:
    model, blocks = TextModel(**embedded["model"]), [dense]
    for name, mean in embedded["means"].items():
        texts = _strings(table[name]).str.strip()
        vectors = model.embed(texts.tolist()) if (texts != "").any() else np.full((len(texts), len(mean)), np.nan)
        blocks.append(Block(f"{name} embedding", vectors))
        scales = [embedded["scales"][name]] * len(mean)
        scaling = scaling | {"mean": scaling["mean"] + mean, "scale": scaling["scale"] + scales}
    values = np.hstack([block.values for block in blocks if block.values.shape[1]])
    return Block("", values, [name for block in blocks for name in block.column_names]), scaling


def _one_hot(column: pd.Series, categories: list[str]) -> sp.csr_array:
    """A blank or unseen category is a row of zeros."""
    codes = pd.Index(categories).get_indexer(column).astype(np.int32)
    rows = np.flatnonzero(codes >= 0).astype(np.int32)
    ones = np.ones(len(rows), np.float32)
    return sp.csr_array((ones, (rows, codes[rows])), shape=(len(column), len(categories)))


def _numbers(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    return table[names].to_numpy(np.float64, na_value=np.nan)


def _strings(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("")
