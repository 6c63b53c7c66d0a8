"""Choosing the bank of features that a set of channels can support."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from edgefs.features.cadence import Cadence, cadence, sample
from edgefs.features.recipe import MAX_POINTS, Feature, Input, Recipe, Statistic, check_timing
from edgefs.readings import Recording, Series, Value, format_value
from edgefs.units import SECOND

MAX_STATES = 32

# The readings per frame from which each statistic means something.
_NEEDS: dict[Statistic, float] = {
    "mean": 0, "last": 0.5, "min": 2, "max": 2, "std": 2, "slope": 2, "range": 4, "rms": 4, "change": 4,
    "skew": 8, "kurtosis": 8, "crossings": 8,
}  # fmt: skip
_OF_EVENTS: tuple[Statistic, ...] = ("mean", "last", "min", "max", "change")
_BAND_NEEDS = 32
_MAX_BANDS = 8
_NARROWEST_BAND = 4
_REQUIRED_SHARE = 0.8


def plan(recordings: Sequence[Recording], frame_us: int, hop_us: int, holds: Mapping[str, int] | None = None) -> Recipe:
    """The full bank for these recordings. `holds` overrides how long a channel's readings stand.

    A channel without any value, or of more than `MAX_STATES` different words, gets no features.
    """
    check_timing(frame_us, hop_us)
    inputs: list[Input] = []
    features: list[Feature] = []
    for channel in dict.fromkeys(name for recording in recordings for name in recording):
        parts = [recording[channel] for recording in recordings if channel in recording]
        states = _states(parts)
        if states is None:
            continue
        runs = sample(parts)
        pace = cadence(runs)
        per_frame = frame_us / pace.period_us if pace.period_us else 0.0
        source = Input(
            channel,
            period_us=0.0 if pace.on_change else pace.period_us,
            hold_us=(holds or {}).get(channel, pace.hold_us),
            offset=0.0 if states else _offset(runs),
            points=0 if states or pace.on_change else min(round(per_frame), MAX_POINTS),
            states=states,
        )
        inputs.append(source)
        features += _shares(source, "share_{state}({channel})") if states else _statistics(source, pace, per_frame)
    return _with_required(Recipe(frame_us, hop_us, tuple(inputs), tuple(features)), recordings)


def plan_table(columns: Mapping[str, Series]) -> Recipe:
    """A feature for each column of numbers, and one for each word of a column of words."""
    inputs: list[Input] = []
    features: list[Feature] = []
    for name, column in columns.items():
        if (states := _states([column])) is not None:
            inputs.append(Input(name, states=states))
            features += _shares(inputs[-1], "{channel}={state}") if states else [Feature(name, name, "value")]
    return Recipe(None, None, tuple(inputs), tuple(features))


def _states(parts: Sequence[Series]) -> tuple[Value, ...] | None:
    """The states of a channel of words, none for a channel of numbers, and None for one of no use."""
    words: Counter[str] = Counter()
    for part in parts:
        if part.codes is not None:
            counts = np.bincount(part.codes + 1, minlength=len(part.words) + 1)[1:]
            words.update({word: int(count) for word, count in zip(part.words, counts, strict=True) if count})
    if not words:
        return () if any(not np.isnan(part.values).all() for part in parts) else None
    numbers = np.concatenate([part.values[~np.isnan(part.values)] for part in parts])
    distinct = np.unique(numbers).tolist()
    # `off`, `heat` and `cool` arrive as 0 and two words; a thermometer that says `error` at times stays numeric.
    mostly_words = words.total() > len(numbers)
    if len(distinct) + len(words) <= MAX_STATES and (mostly_words or len(distinct) <= 2):
        return (*distinct, *sorted(words))
    return () if len(distinct) > len(words) or not mostly_words else None


def _offset(runs: Sequence[Series]) -> float:
    values = np.concatenate([run.values for run in runs])
    values = np.sort(values[np.abs(values) < 1e38])
    if not len(values):
        return 0.0
    low, middle, high = values[[len(values) // 50, len(values) // 2, -1 - len(values) // 50]]
    return float(np.float32(middle)) if abs(middle) > 16 * (high - low) > 0 else 0.0


def _shares(source: Input, pattern: str) -> list[Feature]:
    return [
        Feature(pattern.format(state=format_value(state), channel=source.channel), source.channel, "share", index)
        for index, state in enumerate(source.states)
    ]


def _statistics(source: Input, pace: Cadence, per_frame: float) -> Iterator[Feature]:
    for statistic, needed in _NEEDS.items():
        # A tenth of slack, so that a clock that runs a little slow does not lose statistics.
        meaningful = per_frame >= 0.9 * needed and (statistic != "crossings" or source.points > 0)
        if meaningful or (not pace.clocked and statistic in _OF_EVENTS):
            yield Feature(f"{statistic}({source.channel})", source.channel, statistic)
    if source.points >= 0.9 * _BAND_NEEDS:
        yield from _bands(source)


def _bands(source: Input) -> Iterator[Feature]:
    """Octaves down from half the rate; the lowest band takes all that is left but the level."""
    top = source.fft_size // 2
    edges = [0, *(top >> octave for octave in reversed(range(_MAX_BANDS)) if top >> octave >= _NARROWEST_BAND)]
    bin_hz = SECOND / source.period_us / source.fft_size
    for low, high in pairwise(edges):
        span = "-".join(
            np.format_float_positional(edge * bin_hz, 2, fractional=False, trim="-") for edge in (low, high)
        )
        yield Feature(f"band_{span}Hz({source.channel})", source.channel, "band", bins=(low + 1, high))


def _with_required(recipe: Recipe, recordings: Sequence[Recording]) -> Recipe:
    """Mark the channels that were nearly always there: a model has not learned to do without them."""
    present_us = [
        sum(_present_us(source, recording[source.channel]) for recording in recordings if source.channel in recording)
        for source in recipe.inputs
    ]
    # A reading that stands for hours outlasts every outage, so such channels do not set the standard.
    paced = [time_us for source, time_us in zip(recipe.inputs, present_us, strict=True) if source.period_us]
    enough_us = _REQUIRED_SHARE * float(np.median(paced)) if paced else 0.0
    inputs = tuple(
        replace(source, required=time_us >= enough_us)
        for source, time_us in zip(recipe.inputs, present_us, strict=True)
    )
    return replace(recipe, inputs=inputs)


def _present_us(source: Input, series: Series) -> int:
    valued = ~np.isnan(series.values)
    if series.codes is not None and source.states:
        valued |= series.codes >= 0
    standing = np.minimum(np.diff(series.times_us), source.hold_us)
    return int(standing.sum(where=valued[:-1])) + source.hold_us * bool(valued[-1:].any())
