"""A good subset for every sensor budget, not only for the one that the search prefers."""

from dataclasses import replace

import numpy as np

from edgefs.scoring import Masks
from edgefs.search.climber import Climber, Prices, Step, unions
from edgefs.search.ledger import Entries
from edgefs.search.limits import COST

_PAST_THE_CHOICE = 2
_RIVALS = 3
_NEXT_BUDGET = 0.96


def climb_ladder(climber: Climber, chosen: Masks) -> None:
    """Up by the number of sensors, then down by their cost. What it finds is in the climber's ledger."""
    limits = climber.limits
    top = limits.max_sensors if limits.counted else int(limits.used(chosen).sum()) + _PAST_THE_CHOICE
    mask = limits.fit(np.zeros_like(chosen)) if limits.kept.any() else np.zeros_like(chosen)
    for count in range(max(1, limits.kept.sum()), top + 1):
        rung = _rung(climber, count, limits.max_cost)
        mask = _best_of(rung, unions(mask[None], rung.bundles(mask)), _RIVALS if count <= 2 else 1).mask
        if limits.used(mask).sum() + _PAST_THE_CHOICE < count:
            break

    while mask.any() and (spent := limits.measure(mask[None])[COST, 0]) > 0:
        rung = _rung(climber, top, spent * _NEXT_BUDGET)
        smaller = rung.without_a_sensor(mask)
        mask = _best_of(rung, np.vstack((smaller, unions(smaller, rung.bundles(mask)))), 1).mask


def _rung(climber: Climber, max_sensors: int, max_cost: float) -> Climber:
    """Within the budget, sensors are free."""
    limits = replace(climber.limits, max_sensors=max_sensors, max_cost=max_cost)
    return replace(climber, limits=limits, prices=Prices())


def _best_of(rung: Climber, starts: Masks, rivals: int) -> Step:
    """Climb from the most promising starts, and from the best subset known that fits the budget."""
    entries = Entries(rung.ledgers[-1], rung.limits)
    known = entries.masks(np.argsort(entries.losses + rung.prices.of(entries.measures), kind="stable")[:1])
    grown = [rung.grow(starts[place]) for place in rung.leaders(starts, rivals)[0]]
    return rung.climb(min([rung.best(known), *grown], key=lambda step: step.fitness))
