"""A node's peers are the labelled nodes that share its neighbours, such as packages with the same dependencies."""

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

SHARPNESS = {"close": 8, "closest": 40}  # A peer's vote is its likeness, relative to the best one's, to this power.
MOST_SHARERS = 300  # A neighbour of more nodes than this says little of each, and would pair them all up.
PAIRS_AT_ONCE = 2_000_000


def peer_votes(
    neighbours: sp.csr_array, sharers: np.ndarray, voters: np.ndarray, ballots: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each node's likeness to its closest peer, and the weighted sum of its peers' ballots at each sharpness.

    Likeness is the cosine of two rows of `neighbours`, in which a neighbour counts for less the more `sharers` it has.
    A node gets no vote from a voter in its own group.
    """
    weights = (sharers <= MOST_SHARERS) / np.log(2 + sharers)
    profiles = normalize(neighbours @ sp.diags_array(weights))
    profiles.eliminate_zeros()
    of_voters, size = profiles[voters].T.tocsr(), len(groups)
    pairs = np.cumsum(profiles.sign() @ np.diff(of_voters.indptr))
    closest, votes = np.zeros(size), {kind: np.zeros((size, ballots.shape[1])) for kind in SHARPNESS}
    for nodes in np.split(np.arange(size), np.flatnonzero(np.diff(pairs // PAIRS_AT_ONCE)) + 1):
        likeness = profiles[nodes] @ of_voters
        rows = nodes.repeat(np.diff(likeness.indptr))
        likeness.data *= groups[rows] != groups[voters][likeness.indices]
        np.maximum.at(closest, rows, likeness.data)
        relative = likeness.data / closest[rows].clip(1e-30)
        for kind, power in SHARPNESS.items():
            likeness.data = relative**power
            votes[kind][nodes] = likeness @ ballots
    return closest, votes
