"""Detect scores that belong to the classes in another order, from the known classes of their cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reviewdesk.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class Reordering:
    classes: list[str]  # the class that each score appears to belong to
    cases: int
    agree: int  # cases whose top score is their known class's, in the new order
    agree_now: int


def better_order(scores: Floats, known: Codes, classes: Sequence[str], sigmas: float = 4) -> Reordering | None:
    """Another order of `classes`, if it explains the `known` class indices far better than the present one.

    `scores` is (cases, classes). Cases with a tie, a NaN or a negative index are ignored. `sigmas` is the evidence
    required, in standard deviations. A model that is merely poor, or biased towards one class, gives None: at least two
    scores must each predict a class other than their own.
    """
    usable = (known >= 0) & ((scores == scores.max(axis=1, keepdims=True)).sum(axis=1) == 1)
    count, own = len(classes), np.arange(len(classes))
    confusion = np.bincount(scores[usable].argmax(axis=1) * count + known[usable], minlength=count**2)
    confusion = confusion.reshape(count, count)  # (top score, known class)
    if np.count_nonzero(confusion.max(axis=1) > confusion.diagonal()) < 2:
        return None
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(confusion + np.eye(count) / (2 * count), maximize=True)[1]  # a tie moves nothing
    cases, new, old = int(confusion.sum()), confusion[own, order], confusion.diagonal()

    # Each score's association with its new class, as the adjusted residual of the confusion matrix.
    predicted, present = confusion.sum(axis=1) / cases, confusion.sum(axis=0)[order] / cases
    expected = cases * predicted * present
    residual = (new - expected) / np.sqrt(np.maximum(expected * (1 - predicted) * (1 - present), 1e-9))
    moved = (order != own) & (new >= 0.75 * sigmas) & (residual >= 0.75 * sigmas)

    gain = (new - old)[moved].sum()
    significant = gain >= sigmas * np.sqrt((new + old)[moved].sum())  # a sign test
    if moved.sum() < 2 or not significant or gain < 0.2 * (cases - old.sum()):
        return None
    return Reordering([classes[index] for index in order], cases, int(new.sum()), int(old.sum()))
