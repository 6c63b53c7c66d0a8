"""Computing a recipe's features for chosen frames, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edgefs.errors import InputError
from edgefs.features.recipe import Feature, Input, Recipe
from edgefs.features.statistics import Frames, Steps
from edgefs.readings import Recording, Series

Channel = tuple[NDArray[np.int64], NDArray[np.float64]]

MAX_CELLS = 500_000_000
OTHER_STATE = -1.0
_CHUNK_READINGS = 1 << 17
_BLOCK_CELLS = 1 << 14


def compute(recipe: Recipe, recording: Recording, ends_us: NDArray[np.int64]) -> NDArray[np.float32]:
    """(frames, features), NaN where a channel covers less than half of a frame. For a table, `ends_us` are rows."""
    ends_us = np.asarray(ends_us, np.int64)
    if np.any(ends_us[1:] < ends_us[:-1]):
        ordered, places = np.unique(ends_us, return_inverse=True)
        return compute(recipe, recording, ordered)[places]
    present = ((source, recording.get(source.channel)) for source in recipe.inputs)
    channels = ((series.times_us, numbers(source, series)) if series else None for source, series in present)
    return of_numbers(recipe, channels, ends_us)


def of_numbers(recipe: Recipe, channels: Iterable[Channel | None], ends_us: NDArray[np.int64]) -> NDArray[np.float32]:
    """As `compute`, given each input's times and `numbers`, and ends in rising order."""
    if len(ends_us) * len(recipe.features) > MAX_CELLS:
        raise InputError(
            f"{len(ends_us):,} frames of {len(recipe.features):,} features are more than the limit of {MAX_CELLS:,} "
            "values; use a longer --hop, a shorter stretch of time or --exclude."
        )
    result = np.full((len(recipe.features), len(ends_us)), np.nan, np.float32)
    with np.errstate(all="ignore"):
        for source, columns, channel in zip(recipe.inputs, recipe.columns().values(), channels, strict=True):
            if channel is None:
                continue
            features = [recipe.features[column] for column in columns]
            if recipe.frame_us is None:
                values = _of_rows(source, features, channel[1][ends_us])
            else:
                values = _of_frames(source, features, channel, recipe.frame_us, ends_us)
            values[np.isinf(values)] = np.nan
            result[columns] = values
    return result.T


def usable(features: NDArray[np.float32], recipe: Recipe | None = None) -> NDArray[np.bool_]:
    """Which frames have any data. Given a model's recipe: which have every required channel too, and get a label."""
    missing = np.isnan(features)
    enough = ~missing.all(axis=1)
    if recipe is not None:
        required = {source.channel for source in recipe.inputs if source.required}
        enough &= ~missing[:, [feature.channel in required for feature in recipe.features]].any(axis=1)
    return np.asarray(enough)


def numbers(source: Input, series: Series) -> NDArray[np.float64]:
    """The readings as numbers: for a channel of words, each one's index in `states`."""
    if not source.states:
        return series.values
    indices = np.where(np.isnan(series.values), np.nan, OTHER_STATE)
    for index, state in enumerate(source.states):
        if not isinstance(state, str):
            indices[series.values == state] = index
    if series.codes is not None and series.words:
        known = {state: index for index, state in enumerate(source.states)}
        of_word = np.array([known.get(word, OTHER_STATE) for word in series.words])
        indices = np.where(series.codes >= 0, of_word[series.codes], indices)
    return indices


def staircase(source: Input, times_us: NDArray[np.int64], values: NDArray[np.float64]) -> Steps:
    """Each reading stands until the next or until it expires. Missing and replaced readings leave no step."""
    stops_us = times_us + source.hold_us
    np.minimum(stops_us[:-1], times_us[1:], out=stops_us[:-1])
    rounded = (values - source.offset if source.offset else values).astype(np.float32)
    stands = np.isfinite(rounded) & (stops_us > times_us)
    if stands.all():
        return Steps(np.ascontiguousarray(times_us), stops_us, rounded)
    return Steps(times_us[stands], stops_us[stands], rounded[stands])


def _of_rows(source: Input, features: Sequence[Feature], values: NDArray[np.float64]) -> NDArray[np.float32]:
    if source.states:
        return np.array([np.where(np.isnan(values), np.nan, values == f.state) for f in features], np.float32)
    return np.array([values] * len(features), np.float32)


def _of_frames(
    source: Input, features: Sequence[Feature], channel: Channel, frame_us: int, ends_us: NDArray[np.int64]
) -> NDArray[np.float32]:
    times_us, values = channel
    result = np.full((len(features), len(ends_us)), np.nan, np.float32)
    for frames, readings in _chunks(times_us, frame_us, ends_us):
        steps = staircase(source, times_us[readings], values[readings])
        fill(result[:, frames], source, features, steps, frame_us, ends_us[frames])
    return result


def _chunks(times_us: NDArray[np.int64], frame_us: int, ends_us: NDArray[np.int64]) -> Iterator[tuple[slice, slice]]:
    """Runs of frames, and the readings that they need."""
    done = 0
    while done < len(ends_us):
        first = max(int(times_us.searchsorted(ends_us[done] - frame_us, "right")) - 1, 0)
        beyond = int(times_us.searchsorted(ends_us[done])) + _CHUNK_READINGS
        until = len(ends_us) if beyond >= len(times_us) else int(ends_us.searchsorted(times_us[beyond], "right"))
        yield slice(done, until), slice(first, int(times_us.searchsorted(ends_us[until - 1])))
        done = until


def fill(
    result: NDArray[np.float32],
    source: Input,
    features: Sequence[Feature],
    steps: Steps,
    frame_us: int,
    ends_us: NDArray[np.int64],
) -> None:
    """Write the frames that have enough data into `result`, which is (features, frames)."""
    first = steps.stops_us.searchsorted(ends_us - frame_us, "right")
    counts = steps.starts_us.searchsorted(ends_us) - first
    for count, rows in _blocks(counts):
        frames = Frames(source, steps, frame_us, ends_us[rows], first[rows], count)
        block = np.array([frames.feature(feature) for feature in features], np.float32)
        block[:, 2 * frames.covered_us < frame_us] = np.nan
        result[:, rows] = block


def _blocks(counts: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Frames of equal count, as many at a time as suit the cache."""
    order = np.argsort(counts, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
        if count := int(counts[group[0]]):
            size = max(_BLOCK_CELLS // count, 1)
            for start in range(0, len(group), size):
                yield count, group[start : start + size]
