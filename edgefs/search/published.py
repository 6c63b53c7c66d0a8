"""An optimizer as its paper runs it: its steps and budget, on rho * error + (1 - rho) * share of the features."""

from typing import Any

import numpy as np

from edgefs.optimizers import Optimizer
from edgefs.scoring import Masks
from edgefs.search.ledger import Diary, Entries, Ledger
from edgefs.search.limits import ALLOWED, SIZE, Limits

MAX_ROWS = 5000


class Published:
    def __init__(self, optimizer: Optimizer[Any], ledger: Ledger, limits: Limits, diary: Diary) -> None:
        self._optimizer, self.ledger, self._limits, self._diary = optimizer, ledger, limits, diary
        # Where sensors must go, those with the largest share of their features in the mask stay.
        self._merit = 1 / limits.features_per_sensor[limits.sensor_of]

    def run(self) -> None:
        self._diary.follow(self._optimizer, self._fitness, self.ledger)

    def answer(self, entries: Entries) -> Masks:
        if self._optimizer.iteration:
            return self._allowed(self._optimizer.result[None].copy())[0]
        rho = self._optimizer.rho
        return entries.masks(
            [np.argmin(rho * entries.losses + (1 - rho) * entries.measures[SIZE] / self.ledger.width)]
        )[0]

    def _fitness(self, masks: Masks) -> Any:
        errors, rho = self.ledger.losses(self._allowed(masks)), self._optimizer.rho
        return errors if rho == 1 else rho * errors + (1 - rho) * masks.sum(axis=1) / self.ledger.width

    def _allowed(self, masks: Masks) -> Masks:
        if self._limits.priced:
            for i in np.flatnonzero(self._limits.measure(masks)[ALLOWED] == 0):
                masks[i] = self._limits.fit(masks[i], self._merit)
        return masks
