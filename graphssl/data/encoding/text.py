"""A column of text, as the TF-IDF of its words and of their pieces, which also match names and misspellings."""

import re
from dataclasses import dataclass
from typing import Any, Self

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


@dataclass(frozen=True)
class Vocabulary:
    terms: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, texts: pd.Series, **how: Any) -> Self | None:
        """None if no term is found."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        try:
            vectorizer = TfidfVectorizer(**how).fit(texts.tolist())
        except ValueError:  # How scikit-learn reports an empty vocabulary.
            return None
        return cls(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_.round(4).tolist())

    def tf_idf(self, texts: pd.Series, **how: Any) -> sp.csr_array:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(vocabulary=self.terms, sublinear_tf=True, dtype=np.float32, **how)
        vectorizer.idf_ = np.array(self.idf, np.float32)
        return sp.csr_array(vectorizer.transform(texts.tolist())).sorted_indices()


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
            words = Vocabulary.fit(texts, max_features=MOST_WORDS, min_df=1 if is_declared else 2)
            if words is None:
                unassigned.leave_out(name, NO_WORDS if is_declared else NO_RECURRING_WORDS)
                continue
            ngrams = None
            if texts.str.len().sum() <= MOST_CHARACTERS_FOR_NGRAMS:
                ngrams = Vocabulary.fit(texts, **_NGRAMS, max_features=MOST_NGRAMS, min_df=2)
            unassigned.take(name)
            fitted.append(cls(name, words, ngrams))
        return fitted

    def transform(self, attributes: Attributes) -> Columns:
        texts = strings_in(attributes, self.name)
        blocks = [Block(f"{self.name} word", self.words.tf_idf(texts), self.words.terms, self.name)]
        if self.ngrams:
            values = self.ngrams.tf_idf(texts, **_NGRAMS)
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
