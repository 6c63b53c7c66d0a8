"""How good a front is. A front is float[n, 2]: the share of the features and the error, by rising share."""

from collections.abc import Iterable

import numpy as np

from edgefs.optimizers.archive import Archive
from edgefs.optimizers.base import Floats


def reference_front(fronts: Iterable[Floats]) -> Floats:
    """The points that no point of any front dominates."""
    archive: Archive[None] = Archive()
    for share, error in np.concatenate(list(fronts)).tolist():
        archive.offer(share, error, None)
    return np.column_stack((archive.sizes, archive.costs))


def distance(front: Floats, to: Floats) -> float:
    """The mean way from a point to the nearest point of `to`: GD towards the reference front, and IGD from it."""
    return float(np.linalg.norm(front[:, None] - to, axis=2).min(axis=1).mean())


def hypervolume(front: Floats) -> float:
    """The area that the front dominates, up to all features and an error of 1."""
    return float(np.diff(front[:, 0], append=1) @ (1 - front[:, 1]))


def spread(front: Floats) -> float:
    """The diagonal of the box around the front."""
    return float(np.linalg.norm(np.ptp(front, axis=0)))
