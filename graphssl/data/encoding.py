"""Fitted preprocessing: from a source's attributes to a feature matrix.

An encoder's `kind` is "none", "counts" or "continuous" (a matrix of either), or "table".
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.graph import Matrix
from graphssl.data.node_table import Attributes, NodeTable
from graphssl.errors import GraphSSLError

Encoder = dict[str, Any]

READING = "reading"
MAX_TERMS = 20_000
MAX_CATEGORIES = 10_000
NEARLY_UNIQUE = 0.8
# Fewer mostly-zero columns than this are separate measurements, which rescaling by row would destroy.
MIN_COUNT_BLOCK = 10
MAX_COUNT_RATIO = 10
MIN_ROWS_TO_SPOT_NUMBERING = 10
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index)$|^unnamed)|[a-z]I[dD]$")
CELLS_PER_CHUNK = 2**17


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
    return {"kind": "continuous", "width": width, **_fit_scaling(dense, rows)}


def encode(attributes: Attributes, encoder: Encoder) -> tuple[Matrix | None, int]:
    """The float32 features, and how many of their leading columns are continuous."""
    if encoder["kind"] == "none":
        return None, 0
    if encoder["kind"] == "table":
        return _encode_table(attributes.frame if isinstance(attributes, NodeTable) else None, encoder)
    if attributes is None or isinstance(attributes, NodeTable) or attributes.shape[1] != encoder["width"]:
        cells = attributes.frame if isinstance(attributes, NodeTable) else attributes
        found = 0 if cells is None else cells.shape[1]
        raise GraphSSLError(
            f"The run was trained on a matrix of {encoder['width']:,} features, but these nodes have "
            f"{found:,}. Give the new nodes the same features."
        )
    if encoder["kind"] == "counts":
        return _as_counts(attributes), 0
    dense = attributes if isinstance(attributes, np.ndarray) else attributes.toarray()
    return _standardise(dense, encoder), encoder["width"]


def without_scaling(encoder: Encoder) -> Encoder:
    """The same encoder, but continuous columns keep their own units. A missing value is still the mean."""
    if encoder["kind"] == "table":
        return {**encoder, "continuous": {**encoder["continuous"], "keeps_units": True}}
    return {**encoder, "keeps_units": True}


def describe_encoder(encoder: Encoder) -> list[str]:
    """Lines that say what became of each column."""
    if encoder["kind"] == "none":
        return ["Features: none"]
    if encoder["kind"] == "counts":
        return [f"Features: {encoder['width']:,} counts or indicators, kept sparse"]
    if encoder["kind"] == "continuous":
        return [f"Features: {encoder['width']:,} continuous, standardised"]
    left_out = encoder["left_out"]
    roles = {
        "Continuous, standardised": encoder["continuous"]["names"],
        "Counts or indicators, kept sparse": encoder["counts"],
        "Categories, one-hot": [f"{name} ({len(values):,} values)" for name, values in encoder["categories"].items()],
        "Text, TF-IDF": [f"{name} ({len(text['terms']):,} terms)" for name, text in encoder["text"].items()],
        **{f"Left out, {why}": [name for name in left_out if left_out[name] == why] for why in left_out.values()},
    }
    lines = [f"{role}: {abridged(names)}" for role, names in roles.items() if names]
    return lines if any(feature_columns(encoder)) else [*lines, "Features: none"]


def feature_columns(encoder: Encoder) -> tuple[list[str], list[str]]:
    """The columns that a table must have for this encoder: those of numbers, and those of strings."""
    if encoder["kind"] != "table":
        return [], []
    return [*encoder["continuous"]["names"], *encoder["counts"]], [*encoder["categories"], *encoder["text"]]


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort so that `f2` precedes `f10`, in any letter case."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name.lower()), name))


def abridged(names: Iterable[str], limit: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def _chunks(matrix: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of `matrix[rows]`, small enough to stay in the processor's cache."""
    size = max(1, CELLS_PER_CHUNK // max(1, matrix.shape[1]))
    return (matrix[rows[start : start + size]] for start in range(0, len(rows), size))


def _holds_counts(matrix: Matrix, rows: np.ndarray) -> bool:
    nonzero, binary = 0, True
    for chunk in _chunks(matrix, rows) if isinstance(matrix, np.ndarray) else [matrix[rows].data]:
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


def _fit_scaling(matrix: np.ndarray, rows: np.ndarray) -> dict[str, list[float]]:
    count, total, squares = np.zeros((3, matrix.shape[1]))
    origin = np.full(matrix.shape[1], np.nan)
    for chunk in _chunks(matrix, rows):
        # Measuring from a value of the column itself keeps the variance exact for timestamps and the like.
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), np.fmin.reduce(chunk, axis=0), origin)
        offsets = chunk - origin
        count += len(chunk)
        if (missing := np.isnan(offsets)).any():
            offsets[missing] = 0
            count -= missing.sum(axis=0)
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    count = np.maximum(count, 1)
    deviation = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    return {
        "mean": (np.nan_to_num(origin) + total / count).tolist(),
        "scale": np.where(deviation > 0, deviation, 1).tolist(),
    }


def _standardise(matrix: np.ndarray, scaling: Encoder) -> np.ndarray:
    """A missing value becomes the mean, which is zero once standardised."""
    if scaling.get("keeps_units"):
        return np.where(np.isnan(matrix), np.array(scaling["mean"], np.float32), matrix.astype(np.float32))
    precision = np.result_type(matrix.dtype, np.float32)
    features = np.empty(matrix.shape, np.float32)
    np.subtract(matrix, np.array(scaling["mean"], precision), out=features, casting="same_kind")
    features /= np.array(scaling["scale"], np.float32)
    features[np.isnan(features)] = 0
    return features


def _fit_table(given: NodeTable, rows: np.ndarray) -> Encoder:
    table = given.frame
    seen = table.iloc[rows]
    encoder: Encoder = {"kind": "table", "categories": {}, "text": {}, "left_out": {}}
    encoder[READING] = given.reading
    numeric = []
    for name in natural_order(table.columns):
        if name in given.text:
            _fit_text(name, _strings(seen[name]), encoder)
        elif pd.api.types.is_numeric_dtype(seen[name]):
            numeric.append(name)
        else:
            _fit_categories(name, seen[name], encoder)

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
    scaling = _fit_scaling(_numbers(seen, continuous), np.arange(len(seen)))
    return {**encoder, "continuous": {"names": continuous, **scaling}}


def _numbers_the_nodes(name: str, values: np.ndarray, num_nodes: int) -> bool:
    """Files are often sorted by class, so a row number would give the label away."""
    consecutive = len(values) >= MIN_ROWS_TO_SPOT_NUMBERING and np.ptp(values) < num_nodes
    suspect = consecutive or ID_NAME.search(name)
    return bool(suspect and (values % 1 == 0).all() and len(np.unique(values)) == len(values))


def _fit_categories(name: str, column: pd.Series, encoder: Encoder) -> None:
    counts = _strings(column).value_counts().sort_index()
    filled = counts.drop("", errors="ignore")
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if len(counts) < 2:
        encoder["left_out"][name] = "constant"
    elif not declared and len(filled) > max(2, NEARLY_UNIQUE * filled.sum()):
        encoder["left_out"][name] = "nearly unique (--data.text reads such a column as text)"
    else:
        encoder["categories"][name] = natural_order(filled.nlargest(MAX_CATEGORIES).index)


def _fit_text(name: str, texts: pd.Series, encoder: Encoder) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        vectorizer = TfidfVectorizer(max_features=MAX_TERMS).fit(texts.tolist())
    except ValueError:  # How scikit-learn reports an empty vocabulary.
        encoder["left_out"][name] = "no words"
    else:
        terms = vectorizer.get_feature_names_out().tolist()
        encoder["text"][name] = {"terms": terms, "idf": vectorizer.idf_.round(4).tolist()}


def _encode_table(table: pd.DataFrame | Matrix | None, encoder: Encoder) -> tuple[Matrix | None, int]:
    needed = [name for names in feature_columns(encoder) for name in names]
    if not needed:
        return None, 0
    if not isinstance(table, pd.DataFrame) or not set(needed) <= set(table.columns):
        raise GraphSSLError(f"The run needs a node table with the columns {abridged(needed)}.")
    continuous = _standardise(_numbers(table, encoder["continuous"]["names"]), encoder["continuous"])
    if continuous.shape[1] == len(needed):
        return continuous, len(needed)
    categories, text = encoder["categories"], encoder["text"]
    blocks = [
        sp.csr_array(continuous),
        _as_counts(_numbers(table, encoder["counts"])),
        *(_one_hot(_strings(table[name]), categories[name]) for name in natural_order(categories)),
        *(_tf_idf(_strings(table[name]), text[name]) for name in natural_order(text)),
    ]
    features = sp.hstack(blocks, format="csr", dtype=np.float32)
    features.sort_indices()
    return features, continuous.shape[1]


def _one_hot(column: pd.Series, categories: list[str]) -> sp.csr_array:
    """A blank or unseen category is a row of zeros."""
    codes = pd.Index(categories).get_indexer(column).astype(np.int32)
    rows = np.flatnonzero(codes >= 0).astype(np.int32)
    ones = np.ones(len(rows), np.float32)
    return sp.csr_array((ones, (rows, codes[rows])), shape=(len(column), len(categories)))


def _tf_idf(texts: pd.Series, fitted: Encoder) -> sp.csr_array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(vocabulary=fitted["terms"], sublinear_tf=True, dtype=np.float32)
    vectorizer.idf_ = np.array(fitted["idf"], np.float32)
    return sp.csr_array(vectorizer.transform(texts.tolist()))


def _numbers(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    return table[names].to_numpy(np.float64, na_value=np.nan)


def _strings(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("")
