"""Which rows a search uses, since nearest neighbours take time that grows with their square."""

from collections.abc import Sequence

import numpy as np

from edgefs.scoring import Array, Fold


def spread_rows(y: Array, folds: Sequence[Fold], limit: int, balanced: bool) -> Array:
    """About `limit` rows in their order, evenly spaced within each class, so that every episode has its share.

    With `balanced`, small classes stay whole and the large ones give way. Otherwise all shrink alike.
    """
    role = np.zeros(len(y), int)
    for train, test in folds:
        role[train] |= 1
        role[test] |= 2
    used = np.flatnonzero(role)
    if len(used) <= limit:
        return used
    # Rows that only ever train, or only ever test, are thinned on their own, so that neither side vanishes.
    _, strata, sizes = np.unique(y[used] * 4 + role[used], return_inverse=True, return_counts=True)
    quotas = np.minimum(sizes, _level(sizes, limit)) if balanced else -(-sizes * limit // len(used))
    members = np.split(used[np.argsort(strata, kind="stable")], np.cumsum(sizes)[:-1])
    picks = [rows[(2 * np.arange(n) + 1) * len(rows) // (2 * n)] for rows, n in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(picks))


def _level(sizes: Array, limit: int) -> int:
    """The highest quota at which the strata together stay within the limit, but no less than a few rows."""
    rising = np.sort(sizes)
    return max(3, int(((limit - (np.cumsum(rising) - rising)) // np.arange(len(sizes), 0, -1)).max()))
