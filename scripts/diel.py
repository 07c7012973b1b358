"""A folder in the layout of DIEL, the entity extraction data of the Planetoid paper. Fields are split at white space.

list_features.txt                           a list, then its integer feature ids
hasItem.cfacts                              "hasItem", a list, an item
sim.dict                                    a held-out entity, and an item that counts as finding it
RUN/TYPE_devel_50p_proppr_seed_forTrainList a seed item, in the third field
RUN/coverage_eva_multiAdded                 a held-out entity, and its type's place in the alphabet, from 1
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp

from graphssl import GraphSSLError

FEATURES_FILE, EDGES_FILE, SIMILAR_FILE = "list_features.txt", "hasItem.cfacts", "sim.dict"
SEEDS_SUFFIX, HELD_OUT_FILE = "_devel_50p_proppr_seed_forTrainList", "coverage_eva_multiAdded"


@dataclass(frozen=True)
class Corpus:
    """What all runs share. Lists and items are numbered apart, from 0.

    Attributes:
        features: [lists, features].
        holds: [lists, items].
        similar: A row per held-out `entity` and `item` that counts as finding it.
    """

    folder: Path
    features: sp.csr_array
    holds: sp.csr_array
    items: pd.Index
    similar: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> "Corpus":
        folder = next((inner for inner in (folder / "diel_data" / "diel", folder / "diel") if inner.is_dir()), folder)
        lines, edges = _lines(folder / FEATURES_FILE, 1), _lines(folder / EDGES_FILE, 3)
        numbers, _ = pd.concat([_field(lines, 0), _field(edges, 1)]).factorize()
        item_numbers, items = _field(edges, 2).factorize()
        ids = pc.list_slice(lines, 1)
        try:
            columns = pc.list_flatten(ids).cast(pa.int32()).to_numpy()
        except pa.ArrowInvalid as error:
            raise GraphSSLError(
                f"{folder / FEATURES_FILE} must hold integers after each list's name: {error}"
            ) from error
        rows, lists = np.repeat(numbers[: len(lines)], pc.list_value_length(ids).to_numpy()), numbers.max() + 1
        pairs = _lines(folder / SIMILAR_FILE, 2)
        similar = pd.DataFrame({"entity": _field(pairs, 0), "item": items.get_indexer(_field(pairs, 1))})
        features, holds = _indicators(rows, columns, lists), _indicators(numbers[len(lines) :], item_numbers, lists)
        return cls(folder, features, holds, items, similar[similar["item"] >= 0])

    def runs(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.iterdir() if path.name.isdecimal())

    def seeds(self, run: int) -> list[np.ndarray]:
        """For each type, its seed items that occur in the corpus."""
        files = sorted((self.folder / str(run)).glob(f"*{SEEDS_SUFFIX}"))
        if len(files) < 2:
            raise GraphSSLError(
                f"{self.folder / str(run)} needs a file TYPE{SEEDS_SUFFIX} for each of two or more types."
            )
        found = (self.items.get_indexer(_field(_lines(file, 3), 2)) for file in files)
        return [np.unique(items[items >= 0]) for items in found]

    def held_out(self, run: int) -> pd.DataFrame:
        """A row per `entity` and `type` to be found, with types numbered from 0."""
        lines = _lines(self.folder / str(run) / HELD_OUT_FILE, 2)
        return pd.DataFrame({"entity": _field(lines, 0), "type": _field(lines, 1).astype(int) - 1}).drop_duplicates()


def _lines(path: Path, fields: int) -> pa.ChunkedArray:
    """The fields of each line. Arrow keeps them out of Python's objects, which would take ten times the memory."""
    try:
        whole_lines = pyarrow.csv.ParseOptions(delimiter="\x1f", quote_char=False)
        names, types = pyarrow.csv.ReadOptions(column_names=["line"]), {"line": pa.large_string()}
        table = pyarrow.csv.read_csv(path, names, whole_lines, pyarrow.csv.ConvertOptions(column_types=types))
    except (OSError, pa.ArrowInvalid) as error:
        raise GraphSSLError(f"Cannot read {path}: {error}. Name a folder in DIEL's layout.") from error
    lines = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(table["line"]))
    if (short := pc.list_value_length(lines).to_numpy() < fields).any():
        raise GraphSSLError(f"{path}: entry {short.argmax() + 1} has fewer than {fields} fields. Complete it.")
    return lines


def _field(lines: pa.ChunkedArray, place: int) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(pc.list_element(lines, place)))


def _indicators(rows: np.ndarray, columns: np.ndarray, height: int) -> sp.csr_array:
    matrix = sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(height, columns.max() + 1))
    matrix.data[:] = 1
    return matrix
