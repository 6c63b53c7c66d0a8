"""Local moves between subsets: add, drop and swap, of features and of whole sensors."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from edgefs.scoring import Array, Masks
from edgefs.search.ledger import Ledger
from edgefs.search.limits import ALLOWED, COST, SENSORS, SIZE, Limits

T = dict(fin=3, ratio=4, swaps=8, patience=1)


@dataclass(frozen=True)
class Step:
    mask: Masks
    fitness: float


@dataclass(frozen=True)
class Prices:
    """By how much the loss must fall to pay for one more feature, one more sensor, and one more unit of cost."""

    feature: float
    sensor: float = 0.0
    cost: float = 0.0

    def of(self, measures: Array) -> Array:
        return self.feature * measures[SIZE] + self.sensor * measures[SENSORS] + self.cost * measures[COST]


def toggled(mask: Masks, features: Array) -> Masks:
    """One copy of the mask for each feature, with that feature added or dropped."""
    masks = np.repeat(mask[None], len(features), axis=0)
    masks[np.arange(len(features)), features] ^= True
    return masks


class Climber:
    """Fitness is loss plus prices. Many candidates race on a few rows, and only the leaders are scored on all.

    `ledgers` run from the fewest rows to all of them. `candidates` are the features that moves may add.
    """

    def __init__(self, ledgers: list[Ledger], limits: Limits, prices: Prices, candidates: Array) -> None:
        self.ledgers, self.limits, self.prices, self.candidates = ledgers, limits, prices, candidates
        self.helpful = np.zeros(len(limits.sensor_of), bool)
        """The features that were among the best additions to some subset."""

    def within(self, max_sensors: int) -> "Climber":
        """For the best subset of at most so many sensors, which are then free."""
        other = copy.copy(self)
        other.limits, other.prices = copy.copy(self.limits), Prices(self.prices.feature)
        other.limits.max_sensors = max_sensors
        return other

    def fitness(self, masks: Masks) -> Array:
        """Of allowed masks."""
        return self.ledgers[-1].losses(masks) + self.prices.of(self.limits.measure(masks))

    def leaders(self, masks: Masks, count: int) -> tuple[Array, Array]:
        """The places and fitness of the best few allowed masks, best first."""
        measures = self.limits.measure(masks)
        racing, prices, fitness = np.flatnonzero(measures[ALLOWED]), self.prices.of(measures), np.empty(0)
        for later, ledger in zip(range(len(self.ledgers) - 1, -1, -1), self.ledgers, strict=True):
            places = max(count, T["fin"]) * T["ratio"] ** (later - 1) if later else count
            if len(racing) > (places if later else 0):
                fitness = ledger.losses(masks[racing]) + prices[racing]
                order = np.argsort(fitness, kind="stable")[:places]
                racing, fitness = racing[order], fitness[order]
        return racing, fitness

    def best(self, masks: Masks) -> Step:
        places, fitness = self.leaders(masks, 1)
        return Step(masks[places[0]], fitness[0]) if len(places) else Step(np.zeros(masks.shape[1], bool), math.inf)

    def additions(self, mask: Masks, count: int) -> tuple[Array, Array]:
        """The features that best complement the mask, and its fitness with each."""
        features = self.candidates[~mask[self.candidates]]
        places, fitness = self.leaders(toggled(mask, features), count)
        self.helpful[features[places]] = True
        return features[places], fitness

    def grow(self, mask: Masks) -> Step:
        """The best subset on a greedy path upwards, which goes on a little where it stops gaining."""
        best, idle = self.best(mask[None]), 0
        while idle <= T["patience"]:
            features, fitness = self.additions(mask, T["fin"])
            if not len(features):
                break
            mask = toggled(mask, features[:1])[0]
            best, idle = (Step(mask, fitness[0]), 0) if fitness[0] < best.fitness else (best, idle + 1)
        return best

    def shrink(self, mask: Masks) -> Step:
        """The best subset on a greedy path downwards. Unlike growing, it keeps features that only work together."""
        best = step = self.best(mask[None])
        while step.fitness < math.inf:
            step = self.best(toggled(step.mask, np.flatnonzero(step.mask)))
            best = step if step.fitness <= best.fitness else best
        return best

    def climb(self, step: Step) -> Step:
        """Move until no drop, addition or swap is better."""
        while True:
            mask = step.mask
            move = self.best(self._drops(mask))
            if move.fitness >= step.fitness:
                move = self.best(self._additions_and_swaps(mask))
            if move.fitness >= step.fitness:
                return step
            step = move

    def _drops(self, mask: Masks) -> Masks:
        drops = toggled(mask, np.flatnonzero(mask))
        if not self.limits.priced:
            return drops
        return np.vstack((drops, mask & (self.limits.sensor_of != np.flatnonzero(self.limits.used(mask))[:, None])))

    def _additions_and_swaps(self, mask: Masks) -> Masks:
        members = np.flatnonzero(mask)
        features, _ = self.additions(mask, T["fin"])
        incoming = np.union1d(features, np.flatnonzero(self.helpful & ~mask))
        moves = [toggled(mask, features), *(toggled(rest, incoming) for rest in toggled(mask, members))]
        return np.vstack(moves)
