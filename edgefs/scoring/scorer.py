"""What every scorer shares: weighing the rows' losses, and threads."""

import time
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from edgefs.scoring.problem import Array, Problem

Masks = NDArray[np.bool_]

_WORTH_A_THREAD_S = 3e-4


class Scorer(ABC):
    """Masks in, cross-validated losses out. A mask's loss depends on nothing but the mask."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.units = len(problem.folds)
        self.seconds_per_mask = 0.0
        self.threads = 1
        self.pool: ThreadPoolExecutor | None = None

    def __call__(self, masks: Masks) -> Array:
        """The loss of each of bool[n, D], from 0 to 1."""
        return np.add.reduce(self.row_losses(masks) * self.problem.weights, axis=1)

    def row_losses(self, masks: Masks) -> Array:
        """float32[n, tested rows]."""
        out = np.empty((len(masks), len(self.problem.tested)), np.float32)
        started = time.perf_counter()
        self._prepare(masks)
        if self.pool and self.seconds_per_mask * len(masks) > _WORTH_A_THREAD_S:
            self._in_threads(self.pool, masks, out)
        else:
            self._fill(masks, out, 0, self.units)
        self.seconds_per_mask = (time.perf_counter() - started) / len(masks)
        return out

    def _prepare(self, masks: Masks) -> None:  # noqa: B027
        """A chance to change shared state before threads read it."""

    @abstractmethod
    def _fill(self, masks: Masks, out: Array, first: int, last: int) -> None:
        """Write the losses of the test rows in units first to last - 1. A unit is a fold, or a part of one."""

    def _in_threads(self, pool: ThreadPoolExecutor, masks: Masks, out: Array) -> None:
        if len(masks) >= 4 * self.threads:
            shares = [(masks[a:b], out[a:b], 0, self.units) for a, b in self._ranges(len(masks))]
        else:
            shares = [(masks, out, a, b) for a, b in self._ranges(self.units)]
        others = [pool.submit(self._fill, *share) for share in shares[1:]]
        self._fill(*shares[0])
        for other in others:
            other.result()

    def _ranges(self, count: int) -> list[tuple[int, int]]:
        parts = min(self.threads, count)
        return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
