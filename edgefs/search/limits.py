"""Which subsets are allowed, and what their sensors cost."""

import math
from typing import Any

import numpy as np

from edgefs.compiled import kernel
from edgefs.errors import InputError
from edgefs.scoring import Array, Masks
from edgefs.search.options import Sensors

SIZE, SENSORS, COST, ALLOWED = range(4)


class Limits:
    """Without `sensors`, every feature is a sensor that costs nothing."""

    def __init__(self, width: int, max_features: int | None, sensors: Sensors | None) -> None:
        self.priced = sensors is not None
        sensors = sensors or Sensors(np.arange(width), np.zeros(width))
        self.sensor_of = np.array(sensors.of_feature, np.intp)
        self.costs = np.array(sensors.costs, float)
        self.kept = np.isin(np.arange(len(self.costs)), sensors.kept)
        self.max_features = width if max_features is None else min(width, int(max_features))
        self.max_sensors = len(self.costs) if sensors.max_sensors is None else int(sensors.max_sensors)
        # Three sensors at 0.1 must fit a budget of 0.3.
        self.max_cost = math.inf if sensors.max_cost is None else sensors.max_cost * (1 + 1e-9)
        self.features_per_sensor = np.bincount(self.sensor_of, minlength=len(self.costs))
        if len(self.sensor_of) != width or len(self.features_per_sensor) != len(self.costs):
            raise ValueError("Every feature needs one sensor, and every sensor one cost.")
        self._check()

    def _check(self) -> None:
        kept, kept_cost = self.kept.sum(), self.costs[self.kept].sum()
        cheapest = self.costs[self.features_per_sensor > 0].min()
        if not (np.isfinite(self.costs) & (self.costs >= 0)).all():
            raise InputError("A sensor's cost must be a number of at least 0.")
        if not self.features_per_sensor[self.kept].all():
            raise InputError("A sensor that must be kept has no usable feature. Do not keep it.")
        for limit, what in (self.max_features, "features"), (self.max_sensors, "sensors"):
            if limit < 1:
                raise InputError(f"The limit on {what} must be at least 1, not {limit}.")
            if limit < kept:
                raise InputError(
                    f"{kept} sensors must be kept, but the limit on {what} is {limit}. Raise it, or keep fewer."
                )
        if not max(kept_cost, cheapest) <= self.max_cost:
            who = f"The kept sensors cost {kept_cost:g}" if kept else f"The cheapest sensor costs {cheapest:g}"
            raise InputError(f"{who}, but the limit on cost is {self.max_cost:g}. Raise the limit.")

    def measure(self, masks: Masks) -> Array:
        """float[4, n], indexed by SIZE, SENSORS, COST and ALLOWED."""
        out = np.zeros((4, len(masks)))
        _measure(
            masks, self.sensor_of, self.costs, self.kept, (self.max_features, self.max_sensors, self.max_cost), out
        )
        return out

    def used(self, mask: Masks) -> Masks:
        """bool[sensors]."""
        return np.bincount(self.sensor_of[mask], minlength=len(self.costs)) > 0

    def fit(self, mask: Masks, merit: Array) -> Masks:
        """The allowed subset most like `mask`. Where something must go or be added, the features' merit decides."""
        support = np.bincount(self.sensor_of[mask], merit[mask] + 1e-12, len(self.costs))
        chosen, count, spent = self.kept.copy(), self.kept.sum(), self.costs[self.kept].sum()
        for sensor in np.argsort(-support, kind="stable").tolist():
            if count == self.max_sensors or (count and not support[sensor]):
                break
            if not chosen[sensor] and self.features_per_sensor[sensor] and spent + self.costs[sensor] <= self.max_cost:
                chosen[sensor], count, spent = True, count + 1, spent + self.costs[sensor]

        order = np.lexsort((-merit, ~mask))
        order = order[chosen[self.sensor_of[order]]]
        needed = [order[self.sensor_of[order] == sensor][0] for sensor in np.flatnonzero(self.kept)] or [order[0]]
        others = order[mask[order] & ~np.isin(order, needed)]
        fitted = np.zeros_like(mask)
        fitted[needed] = fitted[others[: self.max_features - len(needed)]] = True
        return fitted


@kernel()
def _measure(masks: Masks, sensor_of: Array, costs: Array, kept: Masks, limits: Any, out: Array) -> None:
    max_features, max_sensors, max_cost = limits
    used = np.empty(len(costs), np.bool_)
    for m in range(len(masks)):
        size = sensors = missing = 0
        cost = 0.0
        for s in range(len(costs)):
            used[s] = False
        for j in range(len(sensor_of)):
            size += masks[m, j]
            used[np.uint32(sensor_of[j])] |= masks[m, j]
        for s in range(len(costs)):
            sensors += used[s]
            missing += kept[s] & ~used[s]
            if used[s] and costs[s]:
                cost += costs[s]
        out[SIZE, m], out[SENSORS, m], out[COST, m] = size, sensors, cost
        out[ALLOWED, m] = 0 < size <= max_features and sensors <= max_sensors and cost <= max_cost and not missing
