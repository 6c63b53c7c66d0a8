"""How a channel reports, judged from its readings: by a clock, irregularly, or only on change."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edgefs.features.recipe import MAX_SPAN_US
from edgefs.readings import Series
from edgefs.units import HOUR

FEW_VALUES = 16
_SAMPLE = 4096
_PIECES = 8
_BURST_US = 2000
_DAILY_US = 25 * HOUR


@dataclass(frozen=True)
class Cadence:
    period_us: float
    hold_us: int
    clocked: bool = False
    on_change: bool = False


def period_us(series: Series) -> int:
    """The typical spacing of readings, outages aside; 0 if there are fewer than two."""
    return round(cadence(sample([series])).period_us)


def sample(parts: Sequence[Series]) -> list[Series]:
    """Unbroken runs of readings from all over the parts: enough to judge by, at a cost that does not grow."""
    total = sum(map(len, parts))
    if total <= _SAMPLE:
        return list(parts)
    length = _SAMPLE // _PIECES
    step = total // _PIECES
    return [part[start : start + length] for part in parts for start in range(0, len(part), step)]


def cadence(runs: Sequence[Series]) -> Cadence:
    gaps = np.concatenate([run.times_us[1:] - run.times_us[:-1] for run in runs])
    gaps = np.sort(gaps[gaps > 0]).astype(np.float64)
    if not len(gaps):
        return Cadence(0.0, _DAILY_US, on_change=True)
    longest = gaps[int(0.99 * (len(gaps) - 1))]
    beat = _beat(gaps, longest)
    period = beat or float(gaps[gaps <= 4 * longest].mean())
    if _reports_on_change(runs, clocked=beat is not None):
        hold = max(4 * longest, min(1000 * period, _DAILY_US))
        return Cadence(period, _limited(hold), on_change=True)
    return Cadence(period, _limited(4 * period if beat else max(4 * longest, 10 * period)), clocked=beat is not None)


def _limited(hold_us: float) -> int:
    return min(round(hold_us), MAX_SPAN_US)


def _beat(gaps: NDArray[np.float64], longest: float) -> float | None:
    """The period of the clock that most of these sorted gaps follow, if there is one."""
    median = gaps[(len(gaps) - 1) // 2]
    even = gaps[(gaps >= 0.4 * median) & (gaps <= 1.6 * median)]
    # Messages that arrive in bursts are evenly spaced too, but the time passes between the bursts.
    bursts = median < _BURST_US and 2 * even.sum() < gaps[gaps <= longest].sum()
    return None if bursts or len(even) < 0.75 * len(gaps) else float(even.mean())


def _reports_on_change(runs: Sequence[Series], clocked: bool) -> bool:
    """A few states, and either no clock or never the same state twice in a row."""
    joined = np.concatenate([run.values for run in runs])
    for part in (joined[: 4 * FEW_VALUES], joined):
        numbers = np.unique(part[~np.isnan(part)])
        if len(numbers) > FEW_VALUES:
            return False
    if not clocked:
        return True
    states = [run.tolist() for run in runs]
    repeats = any(before == after for run in states for before, after in pairwise(run))
    return not repeats and len(numbers) < max(3, len(joined) / 2)
