"""Distantly supervised entity extraction (the Planetoid paper, section 4.2), on a folder in DIEL's layout.

    python scripts/extraction.py FOLDER --models features,label_propagation,gcn --top 240000

A list that holds a seed item trains, with that seed's type. Every other list gets its likeliest type and that type's
probability. An (item, type) pair takes the best score of its lists, and the top pairs over all types are kept. Recall
is the share of the held-out (entity, type) pairs that are among them.
"""

import argparse
import json
import sys
from contextlib import chdir
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from diel import Corpus
from torch_geometric.data import Data

import graphssl
from graphssl.utils.files import write_text

VALIDATION_SHARE = 0.2  # Of the seed items. Their lists choose each model's weights.
CURVE_POINTS = 20
# Recall on DIEL at 240,000, as a mean of ten runs (Yang et al. 2016, arXiv:1603.08861).
PAPER = {"label_propagation": 0.162, "semiemb": 0.486, "planetoid_t": 0.500, "planetoid_i": 0.501, "ceiling": 0.617}


def seeded_graph(corpus: Corpus, run: int) -> Data:
    """The lists, and then the featureless items. A list with seeds of several types takes the commonest."""
    random, (lists, items) = np.random.default_rng(run), corpus.holds.shape
    seeds = corpus.seeds(run)
    is_held = random.random(items) < VALIDATION_SHARE
    is_seed = np.column_stack([np.isin(np.arange(items), members) for members in seeds])
    train_votes, val_votes = (corpus.holds @ (is_seed * part[:, None]) for part in (~is_held, is_held))
    train = train_votes.any(1)
    val = val_votes.any(1) & ~train
    labels = np.where(train, train_votes.argmax(1), np.where(val, val_votes.argmax(1), -1))
    edges = corpus.holds.tocoo()
    return Data(
        x=sp.vstack([corpus.features, sp.csr_array((items, corpus.features.shape[1]))], format="csr", dtype=np.float32),
        edge_index=torch.tensor(np.stack([edges.row, lists + edges.col]), dtype=torch.long),
        y=torch.tensor(np.pad(labels, (0, items), constant_values=-1)),
        train_mask=torch.tensor(np.pad(train, (0, items))),
        val_mask=torch.tensor(np.pad(val, (0, items))),
        num_nodes=lists + items,
    )


def ranked_pairs(corpus: Corpus, scored: np.ndarray, types: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Each (item, type) pair with its `rank` from 0, given the type and the score of each of the `scored` lists."""
    edges = corpus.holds[scored].tocoo()
    pairs = pd.DataFrame({"item": edges.col, "type": types[edges.row], "score": scores[edges.row]})
    best = pairs.sort_values("score", ascending=False, kind="stable").drop_duplicates(["item", "type"])
    return best.assign(rank=np.arange(len(best)))


def recalls(corpus: Corpus, held_out: pd.DataFrame, pairs: pd.DataFrame, tops: list[int]) -> list[float]:
    ranks = held_out.merge(corpus.similar).merge(pairs).groupby(["entity", "type"])["rank"].min()
    return [round(float((ranks < top).sum() / len(held_out)), 5) for top in tops]


def ceiling(corpus: Corpus, held_out: pd.DataFrame, scored: np.ndarray) -> float:
    """The recall if every item of the scored lists were kept with every type."""
    reachable = corpus.similar[np.isin(corpus.similar["item"], corpus.holds[scored].indices)]
    return round(float(held_out["entity"].isin(reachable["entity"]).mean()), 5)


def measure(corpus: Corpus, models: list[str], runs: list[int], top: int) -> dict[str, Any]:
    """Recall at each of `tops`, which end at twice `top`, for each model and run."""
    tops = [2 * top * point // CURVE_POINTS for point in range(1, CURVE_POINTS + 1)]
    curves: dict[str, list[list[float]]] = {model: [] for model in models}
    ceilings = []
    for run in runs:
        graph, held_out = seeded_graph(corpus, run), corpus.held_out(run)
        scored = np.flatnonzero(~graph.train_mask.numpy()[: corpus.holds.shape[0]])
        ceilings.append(ceiling(corpus, held_out, scored))
        for model in models:
            data = {"graph": graph, "name": f"{corpus.folder.name}{run}", "metric": "accuracy"}
            chances = graphssl.fit(model, data, seed=run, quiet=True).predictions.filter(regex="^p_").iloc[scored]
            types = chances.columns.str.removeprefix("p_").astype(int).to_numpy()[chances.to_numpy().argmax(1)]
            pairs = ranked_pairs(corpus, scored, types, chances.max(axis=1).to_numpy())
            curves[model].append(recalls(corpus, held_out, pairs, tops))
            print(f"run {run}  {model}  recall {curves[model][-1][tops.index(top)]:.3f}", flush=True)
    return {"top": top, "tops": tops, "ceilings": ceilings, "recall": curves}


def summary(measured: dict[str, Any]) -> pd.DataFrame:
    at = measured["tops"].index(measured["top"])
    by_run = {model: [curve[at] for curve in curves] for model, curves in measured["recall"].items()}
    rows = [
        [name, fmean(values), min(values), max(values), PAPER.get(name)]
        for name, values in {**by_run, "ceiling": measured["ceilings"]}.items()
    ]
    return pd.DataFrame(
        rows, columns=["Model", f"Recall at {measured['top']:,}", "Lowest", "Highest", "The paper, on DIEL"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", default="features,label_propagation,semiemb,planetoid_i,planetoid_t,gcn")
    parser.add_argument("--top", type=int, default=240_000, help="how many (item, type) pairs to keep")
    parser.add_argument("--runs", type=int, help="use only the first so many of the folder's runs")
    parser.add_argument("--out", type=Path, default=Path("runs/extraction"), help="where run folders go")
    parser.add_argument("--record", type=Path, help="a JSON file for the recall curves")
    arguments = parser.parse_args()
    corpus = Corpus.read(arguments.folder.resolve())
    if not corpus.runs():
        raise graphssl.GraphSSLError(f"{corpus.folder} has no run, which is a folder named by a number.")
    arguments.out.mkdir(parents=True, exist_ok=True)
    with chdir(arguments.out):  # A run's folder is named after its identity, under the working folder.
        measured = measure(corpus, arguments.models.split(","), corpus.runs()[: arguments.runs], arguments.top)
    print(summary(measured).to_string(index=False, float_format="%.3f", na_rep=""))
    if arguments.record:
        write_text(arguments.record, json.dumps(measured) + "\n")


if __name__ == "__main__":
    try:
        main()
    except graphssl.GraphSSLError as error:
        sys.exit(f"error: {error.message}")
