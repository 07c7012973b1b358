"""A column of text, as the TF-IDF of its words and of their pieces, which also match names and misspellings."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.role import Description, Role, Unassigned, strings_in, strings_of
from graphssl.data.node_table import Attributes

MOST_WORDS, MOST_NGRAMS = 20_000, 20_000
# With more text than this, words say enough, and their pieces would multiply the time of every step.
MOST_CHARACTERS_FOR_NGRAMS = 2_000_000
FEWEST_PHRASES = 30
NO_WORDS, NO_RECURRING_WORDS = "no words", "no words that recur"

_PHRASE = re.compile(r"\w\W*\s\W*\w|[\u0e00-\u0e7f\u3040-\u9fff]{4}")  # Thai, Japanese and Chinese have no spaces.
_NGRAMS: dict[str, Any] = {"analyzer": "char_wb", "ngram_range": (3, 4)}


class Tokens(NamedTuple):
    """Texts, cut at white space. No term spans two tokens, so the terms of a token that recurs are found only once.

    Attributes:
        counts: [texts, distinct tokens].
    """

    distinct: list[str]
    counts: sp.csr_array

    @classmethod
    def of(cls, texts: pd.Series) -> Self:
        by_text = [text.lower().split() for text in texts.tolist()]
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(by_text)), np.int32)
        starts = np.cumsum([0, *map(len, by_text)], dtype=np.int32)
        counts = sp.csr_array((np.ones(len(columns), np.int32), columns, starts), (len(by_text), len(numbers)))
        return cls(list(numbers), counts)

    def term_counts(self, **how: Any) -> tuple[sp.csr_array, np.ndarray]:
        """The counts [texts, terms] and the terms, as scikit-learn's `CountVectorizer(**how)` finds them."""
        from sklearn.feature_extraction.text import CountVectorizer

        vectorizer = CountVectorizer(lowercase=False, dtype=np.int32, **how)
        of_tokens = sp.csr_array(vectorizer.fit_transform(self.distinct))
        return self.counts @ of_tokens, vectorizer.get_feature_names_out()


@dataclass(frozen=True)
class Vocabulary:
    terms: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, tokens: Tokens, most_terms: int, fewest_texts: int, **how: Any) -> Self | None:
        """The commonest terms of those that enough texts have. None if there are none."""
        try:
            counts, terms = tokens.term_counts(**how)
        except ValueError:  # How scikit-learn reports an empty vocabulary.
            return None
        texts_with_term = np.bincount(counts.indices, minlength=len(terms))
        kept = np.flatnonzero(texts_with_term >= fewest_texts)
        if len(kept) > most_terms:
            kept = np.sort(kept[np.argsort(-counts.sum(axis=0)[kept].astype(float))[:most_terms]])
        idf = np.log((counts.shape[0] + 1) / (texts_with_term[kept] + 1)) + 1
        return cls(terms[kept].tolist(), idf.round(4).tolist()) if len(kept) else None

    def tf_idf(self, tokens: Tokens, **how: Any) -> sp.csr_array:
        from sklearn.feature_extraction.text import TfidfTransformer

        counts, _ = tokens.term_counts(vocabulary=self.terms, **how)
        values = counts.astype(np.float32).tocsc().tocsr()  # The quickest way to sort each row's terms.
        weighting = TfidfTransformer(sublinear_tf=True)
        weighting.idf_ = np.array(self.idf, np.float32)
        return sp.csr_array(weighting.transform(values, copy=False))


@dataclass(frozen=True)
class TextColumn(Role):
    name: str
    words: Vocabulary
    ngrams: Vocabulary | None

    key = "text"
    position = 5

    @classmethod
    def fit(cls, unassigned: Unassigned) -> list[Self]:
        fitted = []
        for name in unassigned.strings:
            is_declared = unassigned.is_declared_text(name)
            if not is_declared and (
                unassigned.is_declared_categorical(name) or not _holds_phrases(unassigned.value_counts(name))
            ):
                continue
            texts = strings_of(unassigned.frame[name])
            tokens = Tokens.of(texts)
            words = Vocabulary.fit(tokens, MOST_WORDS, fewest_texts=1 if is_declared else 2)
            if words is None:
                unassigned.leave_out(name, NO_WORDS if is_declared else NO_RECURRING_WORDS)
                continue
            ngrams = None
            if texts.str.len().sum() <= MOST_CHARACTERS_FOR_NGRAMS:
                ngrams = Vocabulary.fit(tokens, MOST_NGRAMS, fewest_texts=2, **_NGRAMS)
            unassigned.take(name)
            fitted.append(cls(name, words, ngrams))
        return fitted

    def transform(self, attributes: Attributes) -> Columns:
        tokens = Tokens.of(strings_in(attributes, self.name))
        blocks = [Block(f"{self.name} word", self.words.tf_idf(tokens), self.words.terms, self.name)]
        if self.ngrams:
            values = self.ngrams.tf_idf(tokens, **_NGRAMS)
            blocks.append(Block(f"{self.name} letters", values, self.ngrams.terms, self.name))
        return Columns.of_counts(*blocks)

    def describe(self) -> Description:
        sizes = f"{len(self.words.terms):,} words"
        if self.ngrams:
            sizes += f", {len(self.ngrams.terms):,} n-grams"
        return {"Text, TF-IDF": [f"{self.name} ({sizes})"]}

    @property
    def string_columns(self) -> list[str]:
        return [self.name]


def _holds_phrases(counts: pd.Series) -> bool:
    """A few phrases that recur, such as towns, are categories."""
    is_varied = len(counts) >= FEWEST_PHRASES and 4 * (counts == 1).sum() >= counts.sum()
    return bool(is_varied and 3 * sum(bool(_PHRASE.search(cell)) for cell in counts.index) >= len(counts))
