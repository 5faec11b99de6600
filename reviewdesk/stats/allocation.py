"""Deal groups of cases into parts, so that each part looks like the whole."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Codes = NDArray[np.integer]  # one whole number from 0 for each case

FREE = -1
MAX_HANDS = 10_000


def linked_groups(receipts: Codes, images: Codes) -> Codes:
    """Number the sets of cases that a shared receipt or a shared image ties together, however long the chain.

    A negative image is none. The numbers depend on the codes, and not on the order of the cases.
    """
    pictured = images >= 0
    first_image = receipts.max() + 1
    nodes = first_image + images.max() + 1
    ties = (np.ones(pictured.sum(), bool), (receipts[pictured], first_image + images[pictured]))
    return connected_components(sparse.coo_array(ties, shape=(nodes, nodes)), directed=False)[1][receipts]


def allocate(groups: Codes, labels: Codes, devices: Codes, fixed: Codes, shares: Sequence[float]) -> Codes:
    """Each case's part, as an index into `shares`. A group is never divided.

    `fixed` is the part that a case's group must have, or `FREE`. Free groups are dealt one by one, in a seeded
    shuffle with the largest first, to the part that is furthest behind its share of their classes, their devices,
    the pairs of those, and the total. So they also make up for what the fixed ones leave uneven.
    """
    parts = fixed.copy()
    free = fixed == FREE
    if not free.any():
        return parts
    pairs = np.unique(labels.astype(np.int64) * (devices.max() + 1) + devices, return_inverse=True)[1]
    strata = sparse.hstack([_indicator(codes) for codes in (pairs, labels, devices, np.zeros_like(labels))], "csr")
    hand_of = _hands(groups[free], pairs[free])
    hands = (_indicator(hand_of).T @ strata[free]).tocsr()  # (hands, strata): cases
    hands.sort_indices()
    held = (strata[~free].T @ _indicator(fixed[~free], len(shares))).toarray()  # (strata, parts): cases

    # A stratum counts in steps of what one hand brings to it, and a rare one counts for more.
    holders = np.bincount(hands.indices, minlength=len(held)).clip(1)
    weight = holders**1.5 / hands.sum(axis=0).clip(1) ** 2
    taking = np.flatnonzero(shares)
    quota = np.asarray(shares)[taking]
    dealt = np.empty(hands.shape[0], parts.dtype)
    for hand in np.argsort(-np.bincount(hand_of), kind="stable"):
        row = slice(*hands.indptr[hand : hand + 2])
        touched, cases = hands.indices[row], hands.data[row]
        fullness = (cases * weight[touched]) @ held[touched]
        dealt[hand] = taking[np.argmin(fullness[taking] / quota)]
        held[touched, dealt[hand]] += cases
    parts[free] = dealt[hand_of]
    return parts


def _hands(groups: Codes, pairs: Codes) -> Codes:
    """Each case's hand: its group, or in a large set, a bundle of groups drawn evenly from all the strata."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    stratum = np.zeros(len(distinct), pairs.dtype)
    np.maximum.at(stratum, group_of, pairs)
    rng = np.random.default_rng(0)
    rank = np.lexsort((rng.random(len(distinct)), stratum)).argsort()
    return rng.permutation(min(len(distinct), MAX_HANDS))[rank % MAX_HANDS][group_of]


def _indicator(codes: Codes, width: int | None = None) -> sparse.csr_array:
    """A row for each case, with a 1 in the column of its code."""
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(rows, width or codes.max() + 1))
