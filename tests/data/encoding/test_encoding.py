import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer

from graphssl.data.encoding.encoder import Encoder
from graphssl.data.encoding.text import Tokens, Vocabulary
from graphssl.data.node_table import NodeTable
from graphssl.utils.errors import GraphSSLError


def fitted(attributes, rows=None):
    """Encode as a saved run would: through JSON, whose keys may be reordered."""
    table = range(attributes.shape[0])
    rows = np.arange(attributes.shape[0]) if rows is None else np.array(rows)
    attributes = NodeTable(attributes, ["bio"]) if isinstance(attributes, pd.DataFrame) else attributes
    encoder = Encoder.fit(attributes, rows)
    encoder = Encoder.from_json(json.loads(json.dumps(encoder.to_json(), sort_keys=True, allow_nan=False)))
    columns = encoder.transform(attributes, len(table))
    return columns.for_networks()[0] if columns.width else None, columns.num_numbers, encoder


@pytest.fixture
def people():
    table = pd.DataFrame(
        {
            "age": [20, 40, np.nan, 30, 50],
            "member": [1, 0, 1, 0, 1],
            "town": ["Ely", "Rye", "Ely", "", "Bath"],
            "bio": ["red fish", "blue fish", "", "red", "green fish"],
            "name": ["Al", "Bo", "Cy", "Di", "Ed"],
            "planet": ["Earth"] * 5,
        }
    )
    return table


def test_each_column_gets_its_role(people):
    features, num_continuous, encoder = fitted(people, [0, 1, 2, 3])
    assert (features.dtype, num_continuous, features.has_sorted_indices) == (np.float32, 1, True)
    dense = features.toarray()
    np.testing.assert_allclose(dense[:, 0], np.array([-10, 10, 0, 0, 20]) / np.std([20, 40, 30]), rtol=1e-6)
    assert dense[:, 1:4].tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 0], [0, 0, 0], [1, 0, 0]]
    assert encoder.roles[-1].words.terms == ["blue", "fish", "red"]
    np.testing.assert_allclose(dense[[0, 2, 4], 4:7], [[0, 0.7071, 0.7071], [0, 0, 0], [0, 1, 0]], atol=1e-4)
    assert encoder.describe() == [
        "Numbers: age",
        "Counts or indicators, kept sparse: member",
        "Categories, one-hot: town (2 values)",
        "Text, TF-IDF: bio (3 words, 12 n-grams)",
        "Left out, nearly unique (--data.text reads such a column as text): name",
        "Left out, constant: planet",
    ]


def test_without_scaling_keeps_units_and_still_fills_gaps(people):
    scaled, _, encoder = fitted(people)
    (features,) = encoder.transform(NodeTable(people), 5).for_networks("raw")
    assert features.toarray()[:, 0].tolist() == [20, 40, 35, 30, 50]
    assert (features[:, 1:] != scaled[:, 1:]).nnz == 0
    matrix = people[["age"]].to_numpy()
    assert fitted(matrix)[2].transform(matrix, 5).for_networks("raw")[0].ravel().tolist() == [20, 40, 35, 30, 50]


def test_rows_outside_the_fit_do_not_change_the_encoder(people):
    changed = people.copy()
    changed.loc[4] = [-1e6, -7, "Oz", "new words", "Al", "Mars"]
    features, num_continuous, encoder = fitted(changed, [0, 1, 2, 3])
    assert encoder == fitted(people, [0, 1, 2, 3])[2]
    assert features[:, num_continuous:].min() == 0


def test_column_order_does_not_matter(people):
    assert (fitted(people)[0] != fitted(people[people.columns[::-1]])[0]).nnz == 0


def test_a_lone_mostly_zero_column_is_continuous():
    features, num_continuous, _ = fitted(pd.DataFrame({"mentions": [0.0, 0, 0, 8]}))
    assert num_continuous == 1
    np.testing.assert_allclose(features[:, 0], np.array([-2, -2, -2, 6]) / np.sqrt(12), rtol=1e-6)


@pytest.mark.parametrize("form", ["table", "dense", "sparse"])
def test_a_block_of_counts_stays_as_it_is(form):
    counts = np.random.default_rng(0).poisson(0.2, (60, 15)).astype(np.float32)
    counts[:, 3] = 0
    forms = {"table": pd.DataFrame(counts).add_prefix("w"), "dense": counts, "sparse": sp.csr_array(counts)}
    features, num_continuous, _ = fitted(forms[form])
    assert num_continuous == 0
    np.testing.assert_array_equal(features.toarray(), counts)


def test_sparse_counts_are_not_copied():
    counts = sp.eye_array(4, format="csr", dtype=np.float32)
    assert np.shares_memory(fitted(counts)[0].data, counts.data)


def test_a_dense_matrix_is_standardised_and_imputed_across_chunks():
    matrix = np.random.default_rng(0).normal(1.7e9, 3, (50_000, 4))
    matrix[:40_000, 1] = np.nan
    features, num_continuous, _ = fitted(matrix)
    expected = np.nan_to_num((matrix - np.nanmean(matrix, axis=0)) / np.nanstd(matrix, axis=0))
    assert (features.dtype, num_continuous) == (np.float32, 4)
    np.testing.assert_allclose(features, expected, atol=1e-3)


def test_row_numbers_and_numeric_ids_are_no_features():
    table = pd.DataFrame({"row": np.arange(20), "user_id": np.arange(20) ** 2, "blank": np.nan})
    features, _, encoder = fitted(table, range(3, 18))
    assert features is None
    assert encoder.left_out == {"row": "like an id", "user_id": "like an id", "blank": "constant"}


def test_each_feature_knows_its_column_and_a_refit_learns_the_other_rows(people):
    table = NodeTable(people.assign(town=["Ely", "Ely", "Rye", "Rye", "Oban"]), ["bio"])
    early = Encoder.fit(table, np.arange(4))
    columns = early.transform(table, 5)
    assert len(columns.origins) == columns.width and {"age", "town", "bio"} <= set(columns.origins) <= set(table.frame)
    assert early.categories["town"] == ["Ely", "Rye"]
    assert early.refitted(table, np.arange(5)).categories["town"] == ["Ely", "Oban", "Rye"]


def test_another_width_is_refused():
    with pytest.raises(GraphSSLError, match="3 features, but these nodes have 2"):
        fitted(np.eye(3))[2].transform(np.eye(2), 2)


@pytest.mark.parametrize("how", [{}, {"analyzer": "char_wb", "ngram_range": (3, 4)}])
@pytest.mark.parametrize("most_terms", [7, 1000])
def test_terms_are_weighed_exactly_as_by_scikit_learn(how, most_terms):
    pieces = ["Red", "red,fish", "a", "ΟΔΟΣ", "İz", "don't", "東京都", "x_1", " ", "\t", "\xa0", "\x1c", "\n ", "-"]
    texts = ["".join(row) for row in np.random.default_rng(0).choice(pieces, (80, 6))] + ["", " "]
    theirs = TfidfVectorizer(max_features=most_terms, min_df=2, **how).fit(texts[:60])
    ours = Vocabulary.fit(Tokens.of(pd.Series(texts[:60])), most_terms, 2, **how)
    assert ours == Vocabulary(theirs.get_feature_names_out().tolist(), theirs.idf_.round(4).tolist())
    stored = TfidfVectorizer(vocabulary=ours.terms, sublinear_tf=True, dtype=np.float32, **how)
    stored.idf_ = np.array(ours.idf, np.float32)
    for some in (texts, ["", " "]):
        weights = ours.tf_idf(Tokens.of(pd.Series(some)), **how)
        np.testing.assert_array_equal(weights.toarray(), stored.transform(some).toarray(), strict=True)
