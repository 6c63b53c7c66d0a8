"""The report's figures in words: what is kept, what that saves, and where the model errs."""

from collections.abc import Callable
from typing import NamedTuple

from edgefs.result import Result, Sensor
from edgefs.units import describe_size


class Saving(NamedTuple):
    what: str
    after: str
    before: str
    less: str | None


class Outcome(NamedTuple):
    """One true class: how often each class was predicted for it, as a count and a share."""

    name: str
    cells: list[tuple[int, float]]
    recall: float | None


def percent(share: float, decimals: int = 1) -> str:
    """Never rounded to all or nothing unless it is."""
    step = 10**-decimals
    shown = min(max(100 * share, step), 100 - step) if 0 < share < 1 else 100 * share
    return f"{shown:.{decimals}f}".removesuffix(".0") + "%"


def number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").removesuffix(".") if abs(value) >= 1 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sensors(result: Result) -> tuple[list[Sensor], list[Sensor]]:
    """The kept and the dropped ones, each with the most often chosen first."""
    ranked = sorted(result.all_sensors, key=lambda sensor: -sensor.chosen)
    kept = set(result.sensors)
    return [sensor for sensor in ranked if sensor.name in kept], [s for s in ranked if s.name not in kept]


def is_priced(result: Result) -> bool:
    """Whether cost says more than the number of sensors."""
    return any(sensor.cost != 1 for sensor in result.all_sensors)


def savings(result: Result) -> list[Saving]:
    kept, every = sensors(result)[0], result.all_sensors
    found = [_saving("Sensors", len(kept), len(every))]
    if is_priced(result):
        found.append(_saving("Cost", result.cost, sum(sensor.cost for sensor in every)))
    if all_bytes := sum(sensor.bytes_per_day or 0 for sensor in every):
        found.append(_saving("Data per day", sum(s.bytes_per_day or 0 for s in kept), all_bytes, describe_size))
    return [*found, _saving("Features", len(result.features), result.candidates)]


def _saving(what: str, after: float, before: float, spell: Callable[[float], str] = number) -> Saving:
    return Saving(what, spell(after), spell(before), percent(1 - after / before, 0) if after < before else None)


def confusion(result: Result) -> list[Outcome]:
    return [
        Outcome(name, [(count, count / max(sum(row), 1)) for count in row], result.holdout.recall.get(name))
        for name, row in zip(result.classes, result.holdout.confusion, strict=True)
    ]
