"""Every subset that a search has scored, and its clock."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from edgefs.optimizers import Optimizer
from edgefs.scoring import Array, Masks, Scorer
from edgefs.search.limits import Limits
from edgefs.search.options import Progress

_BATCH_S = 0.1
_BATCH_BYTES = 1 << 20


class OutOfTime(Exception):
    pass


class Ledger:
    """Scores each mask once, in batches short enough for the time limit and Ctrl-C to be heard."""

    def __init__(self, scorer: Scorer, deadline: float) -> None:
        self.scorer, self.deadline = scorer, deadline
        self.width = len(scorer.problem.columns)
        self.known: dict[bytes, float] = {}
        self._largest_batch = max(8, _BATCH_BYTES // 8 // len(scorer.problem.tested))

    def losses(self, masks: Masks) -> Array:
        packed = np.packbits(masks, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel().tolist()
        fresh = list({key: i for i, key in enumerate(keys) if key not in self.known}.values())
        self._check_clock()
        while fresh:
            size = min(self._largest_batch, 1 + int(_BATCH_S / (self.scorer.seconds_per_mask + 1e-9)))
            batch, fresh = fresh[:size], fresh[size:]
            losses = self.scorer(masks if len(batch) == len(masks) else masks[batch])
            self.known.update(zip([keys[i] for i in batch], losses.tolist(), strict=True))
            self._check_clock()
        return np.array([self.known[key] for key in keys])

    def _check_clock(self) -> None:
        if self.known and time.monotonic() > self.deadline:
            raise OutOfTime

    def unpack(self, keys: list[bytes]) -> Masks:
        packed = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)
        return np.unpackbits(packed, axis=1, count=self.width).view(bool)


class Entries:
    """A ledger's subsets as arrays, in the order of their scoring."""

    def __init__(self, ledger: Ledger, limits: Limits) -> None:
        self._ledger, self._keys = ledger, list(ledger.known)
        self.losses = np.array(list(ledger.known.values()))
        step = 1 + _BATCH_BYTES // ledger.width
        parts = [limits.measure(ledger.unpack(self._keys[i : i + step])) for i in range(0, len(self._keys), step)]
        self.measures = np.hstack(parts)

    def masks(self, indices: Array | list[int]) -> Masks:
        return self._ledger.unpack([self._keys[i] for i in indices])


class Diary:
    """The course of a search, for its history and for whoever watches."""

    def __init__(self, watcher: Callable[[Progress], object] | None) -> None:
        self.history: list[float] = []
        self._watcher = watcher

    def report(self, stage: str, ledger: Ledger) -> None:
        if self._watcher:
            self._watcher(Progress(stage, len(ledger.known)))

    def follow(self, optimizer: Optimizer[Any], fitness: Callable[[Masks], Array], ledger: Ledger) -> None:
        """Run a swarm to its end."""
        while not optimizer.done:
            iteration = optimizer.iteration
            optimizer.tell(fitness(optimizer.ask()))
            if optimizer.done or optimizer.iteration != iteration:
                self.history.append(optimizer.best_cost)
                self.report(f"{optimizer.name} {iteration}/{optimizer.iterations}", ledger)
