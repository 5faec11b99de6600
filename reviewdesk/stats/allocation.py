"""Stratified group split: each part gets its share of every class and device, and no group is divided."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reviewdesk.stats.arrays import Codes

FREE = -1
MAX_UNITS = 10_000  # bounds the greedy loop; more groups than this are bundled


def linked_groups(receipts: Codes, images: Codes) -> Codes:
    """The connected components of cases that share a receipt or an image.

    A negative image code means no image. The component numbers do not depend on the order of the cases.
    """
    has_image = images >= 0
    first_image = receipts.max() + 1
    nodes = first_image + images.max() + 1
    edges = (np.ones(has_image.sum(), bool), (receipts[has_image], first_image + images[has_image]))
    return connected_components(sparse.coo_array(edges, shape=(nodes, nodes)), directed=False)[1][receipts]


def allocate(groups: Codes, labels: Codes, devices: Codes, fixed: Codes, shares: Sequence[float]) -> Codes:
    """Each case's part, as an index into `shares`. A group is never divided.

    `fixed` is the part that a case's group must have, or `FREE`. Free groups are assigned greedily, largest first
    and otherwise in seeded random order, to the part that is furthest under its share of their strata: class, device,
    class by device, and the total. They therefore also correct any imbalance that the fixed groups leave.
    """
    parts = fixed.copy()
    free = fixed == FREE
    if not free.any():
        return parts
    pairs = np.unique(labels.astype(np.int64) * (devices.max() + 1) + devices, return_inverse=True)[1]
    strata = sparse.hstack([_indicator(codes) for codes in (pairs, labels, devices, np.zeros_like(labels))], "csr")
    unit_of = _units(groups[free], pairs[free])
    units = (_indicator(unit_of).T @ strata[free]).tocsr()  # (units, strata): cases
    units.sort_indices()
    held = (strata[~free].T @ _indicator(fixed[~free], len(shares))).toarray()  # (strata, parts): cases

    # Each stratum is scaled by a unit's mean contribution to it, and rare strata weigh more.
    holders = np.bincount(units.indices, minlength=len(held)).clip(1)
    weight = holders**1.5 / units.sum(axis=0).clip(1) ** 2
    nonzero = np.flatnonzero(shares)
    quota = np.asarray(shares)[nonzero]
    assigned = np.empty(units.shape[0], parts.dtype)
    for unit in np.argsort(-np.bincount(unit_of), kind="stable"):
        row = slice(*units.indptr[unit : unit + 2])
        touched, cases = units.indices[row], units.data[row]
        fullness = (cases * weight[touched]) @ held[touched]
        assigned[unit] = nonzero[np.argmin(fullness[nonzero] / quota)]
        held[touched, assigned[unit]] += cases
    parts[free] = assigned[unit_of]
    return parts


def _units(groups: Codes, pairs: Codes) -> Codes:
    """Each case's unit of assignment: its group or, in a large set, a systematic sample of groups across the strata."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    stratum = np.zeros(len(distinct), pairs.dtype)
    np.maximum.at(stratum, group_of, pairs)
    rng = np.random.default_rng(0)
    rank = np.lexsort((rng.random(len(distinct)), stratum)).argsort()
    return rng.permutation(min(len(distinct), MAX_UNITS))[rank % MAX_UNITS][group_of]


def _indicator(codes: Codes, width: int | None = None) -> sparse.csr_array:
    """One-hot encoding."""
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(rows, width or codes.max() + 1))
