"""Columns of strings that hold more than one value in a cell: lists of tags, and text."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

Fitted = dict[str, Any]

MOST_TERMS, MOST_NGRAMS, MOST_TAGS = 20_000, 20_000, 10_000
# With more text than this, words say enough, and their pieces would multiply the time of every step.
MOST_CHARACTERS_FOR_NGRAMS = 2_000_000
FEWEST_PHRASES = 30
TAG_SEPARATORS = "|;,"
_LIST_MARKS = " \t[](){}'\""
_PHRASE = re.compile(r"\w\W*\s\W*\w|[\u0e00-\u0e7f\u3040-\u9fff]{4}")  # Thai, Japanese and Chinese have no spaces.


def fit_tags(sizes: pd.Series) -> Fitted | None:
    """The separator and the tags, if the cells are lists of short items that recur. `sizes` counts each filled cell."""
    cells = sizes.index
    separator = max(TAG_SEPARATORS, key=lambda mark: cells.str.contains(mark, regex=False).sum())
    lists = [_tags_of(cell, separator) for cell in cells]
    uses = Counter(tag for tags in lists for tag in tags)
    if sum(len(tags) > 1 for tags in lists) < max(2, len(lists) / 10):
        return None
    is_recurring = 2 * sum(count for count in uses.values() if count > 1) >= uses.total()
    is_short = sum(count * len(tag.split()) for tag, count in uses.items()) <= 3 * uses.total()
    commonest = sorted(uses, key=lambda tag: (-uses[tag], tag))[:MOST_TAGS]
    return {"separator": separator, "tags": sorted(commonest)} if is_recurring and is_short else None


def encode_tags(column: pd.Series, fitted: Fitted) -> sp.csr_array:
    """An unseen tag is passed over."""
    codes, cells = pd.factorize(column)
    place_of = {tag: place for place, tag in enumerate(fitted["tags"])}
    lists = [sorted(place_of[tag] for tag in _tags_of(cell, fitted["separator"]) & place_of.keys()) for cell in cells]
    starts, places = np.cumsum([0, *map(len, lists)]), np.array([place for each in lists for place in each], np.int32)
    return sp.csr_array((np.ones(len(places), np.float32), places, starts), (len(cells), len(place_of)))[codes]


def holds_phrases(sizes: pd.Series) -> bool:
    """A few phrases that recur, such as towns, are categories. `sizes` counts each filled cell."""
    is_varied = len(sizes) >= FEWEST_PHRASES and 4 * (sizes == 1).sum() >= sizes.sum()
    return bool(is_varied and 3 * sum(bool(_PHRASE.search(cell)) for cell in sizes.index) >= len(sizes))


def fit_text(texts: pd.Series, fewest_uses: int) -> Fitted | None:
    """TF-IDF of the words, and of their pieces, which also match names and misspellings. None if there are no words."""
    if not (words := _fit_terms(texts, max_features=MOST_TERMS, min_df=fewest_uses)):
        return None
    is_short = texts.str.len().sum() <= MOST_CHARACTERS_FOR_NGRAMS
    return {**words, "ngrams": _fit_terms(texts, **_NGRAMS, max_features=MOST_NGRAMS, min_df=2) if is_short else None}


def encode_text(texts: pd.Series, fitted: Fitted) -> dict[str, tuple[sp.csr_array, list[str]]]:
    """The values and the terms of the words, and of the n-grams if there are any."""
    parts = {"word": (_tf_idf(texts, fitted), fitted["terms"])}
    if ngrams := fitted["ngrams"]:
        parts["letters"] = _tf_idf(texts, ngrams, **_NGRAMS), ngrams["terms"]
    return parts


_NGRAMS: dict[str, Any] = {"analyzer": "char_wb", "ngram_range": (3, 4)}


def _tags_of(cell: str, separator: str) -> set[str]:
    return {tag.strip(_LIST_MARKS).casefold() for tag in cell.split(separator)} - {""}


def _fit_terms(texts: pd.Series, **how: Any) -> Fitted | None:
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        vectorizer = TfidfVectorizer(**how).fit(texts.tolist())
    except ValueError:  # How scikit-learn reports an empty vocabulary.
        return None
    return {"terms": vectorizer.get_feature_names_out().tolist(), "idf": vectorizer.idf_.round(4).tolist()}


def _tf_idf(texts: pd.Series, fitted: Fitted, **how: Any) -> sp.csr_array:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(vocabulary=fitted["terms"], sublinear_tf=True, dtype=np.float32, **how)
    vectorizer.idf_ = np.array(fitted["idf"], np.float32)
    return sp.csr_array(vectorizer.transform(texts.tolist())).sorted_indices()
