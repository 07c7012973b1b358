"""Columns that are the label under another name, such as a class code beside the class."""

import numpy as np
import pandas as pd

from graphssl.data.graph import Source
from graphssl.data.own.cells.spelling import MARKER, value_key

FALSE_ALARM_CHANCE = 0.01
FEWEST_TO_AGREE = 10  # Nodes that lack the commonest value.
LEAST_FILLED = 0.1  # The share of one class that must fill in a column, for it to give much away.
MOST_STRAYS = 0.02  # How often the other classes may fill it in, compared with that one.


def label_copies(attributes: pd.DataFrame, source: Source, rows: np.ndarray) -> dict[str, int]:
    """The columns whose values pair off one to one with the classes, with the number of mismatches among `rows`."""
    labelled = rows[source.is_labelled[rows]]
    if not source.target.has_classes:
        return dict.fromkeys(_in_the_same_order(attributes.iloc[labelled], source.labels[labelled]), 0)
    classes = source.labels[labelled]
    class_names = {value_key(str(name)) for name in source.class_names}
    copies = {}
    for name, column in attributes.items():
        codes, values = column.iloc[labelled].factorize(use_na_sentinel=False)
        is_blank = _are_blank(values)
        spells_classes = class_names <= {value_key(value) for value in values if isinstance(value, str)}
        # The classes' own names are no coincidence, however few the labels.
        allowed_chance = np.inf if spells_classes else FALSE_ALARM_CHANCE / attributes.shape[1]
        filled = ~is_blank[codes]
        # A blank may stand for a class, or be a gap in the copy.
        readings = [np.ones_like(filled)]
        if 0.5 <= filled.mean() < 1:
            readings.append(filled)
        counts = [_mismatches(codes[part], classes[part], allowed_chance) for part in readings]
        if len(class_names) == 2 and not filled.all():  # Such as a fee that only those who left have.
            counts.append(_mismatches(filled.astype(int), classes, allowed_chance))
        if found := [count for count in counts if count is not None]:
            copies[str(name)] = min(found)
    return copies


def filled_by_one_class(attributes: pd.DataFrame, source: Source, rows: np.ndarray) -> dict[str, str]:
    """The columns that hardly any node outside one class fills in, such as the day of a fraud, with that class."""
    labelled = rows[source.is_labelled[rows]]
    if not source.target.has_classes:
        return {}
    found = {}
    for name, column in attributes.items():
        codes, values = column.iloc[labelled].factorize(use_na_sentinel=False)
        is_filled = ~_are_blank(values)[codes]
        if is_filled.all() or not is_filled.any():
            continue
        # Nodes of another kind have other columns.
        is_alike = np.ones(len(labelled), bool)
        if source.kinds is not None:
            is_alike = np.isin(source.kinds.codes[labelled], source.kinds.codes[labelled[is_filled]])
        classes, is_filled = source.labels[labelled][is_alike], is_filled[is_alike]
        best = np.bincount(classes[is_filled]).argmax()
        own, others = is_filled[classes == best], is_filled[classes != best]
        if not len(others) or own.mean() < LEAST_FILLED or others.mean() > MOST_STRAYS * own.mean():
            continue
        from scipy.stats import hypergeom  # Slow to load, and few tables get this far.

        chance = hypergeom.sf(own.sum() - 1, len(classes), len(own), is_filled.sum())
        if chance < FALSE_ALARM_CHANCE / attributes.shape[1] / len(source.class_names):
            found[str(name)] = str(source.class_names[best])
    return found


def _are_blank(values: pd.Index) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(values):
        return np.isnan(np.asarray(values, float))
    return np.array([not isinstance(value, str) or bool(MARKER.fullmatch(value)) for value in values], bool)


def _in_the_same_order(attributes: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """The columns that rank the nodes just as the number or one label does, such as a price's logarithm."""

    def ranks(values: np.ndarray) -> np.ndarray:
        return np.unique(values, return_inverse=True)[1]

    outputs = [ranks(column) for column in labels.reshape(len(labels), -1).T]
    telling = [each for each in outputs if len(each) - np.bincount(each).max() >= FEWEST_TO_AGREE]
    orders = {order.tobytes() for each in telling for order in (each, each.max() - each)}
    numeric = attributes.select_dtypes(["number", "bool"])
    return [str(name) for name, column in numeric.items() if ranks(column.to_numpy(float)).tobytes() in orders]


def _mismatches(values: np.ndarray, classes: np.ndarray, allowed_chance: float) -> int | None:
    """None unless the values pair off with the classes, bar a few."""
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    count = len(classes)
    # Where one class holds nearly all nodes, a constant column has few mismatches too.
    few = min(np.sqrt(count) / 2, (count - sizes.max()) / 4)
    if np.count_nonzero(np.bincount(values)) > len(sizes) + few:
        return None
    together = np.zeros((values.max() + 1, len(sizes)), int)
    np.add.at(together, (values, classes), 1)
    # A class is paired with its commonest value, if it is also that value's commonest class.
    is_paired = together.argmax(axis=1)[together.argmax(axis=0)] == np.arange(len(sizes))
    matches = together.max(axis=0)[is_paired]
    mismatches = count - matches.sum()
    # A pair's first node matches by definition. Each further one is a coincidence, and a mismatch may be anywhere.
    log_chance = ((matches - 1) * np.log(sizes[is_paired] / count)).sum() + mismatches * np.log(count)
    return int(mismatches) if len(matches) > 1 and mismatches <= few and log_chance < np.log(allowed_chance) else None
