"""docs/features.md, one frame at a time in plain Python."""

import cmath
import math
from itertools import pairwise

import numpy as np


def cut(value, floor):
    return value if abs(value) > floor else 0.0


def steps(source, series, start_us, end_us):
    """(value, length, midpoint) of each step in the frame."""
    readings = dict(zip(series.times_us.tolist(), series.tolist(), strict=True))
    found = []
    for time_us, following_us in pairwise([*readings, math.inf]):
        value = readings[time_us]
        if source.states and value == value:
            value = source.states.index(value) if value in source.states else -1
        begin, stop = max(time_us, start_us), min(following_us, time_us + source.hold_us, end_us)
        if stop > begin and not isinstance(value, str) and abs(value) < 3e38:
            found.append((float(np.float32(value - source.offset)), stop - begin, (begin + stop - 2 * start_us) / 2))
    return found


def feature(wanted, source, series, frame_us, end_us):
    found = steps(source, series, end_us - frame_us, end_us)
    covered = sum(w for _, w, _ in found)
    if 2 * covered < frame_us:
        return math.nan
    xs = [x for x, _, _ in found]
    span = max(xs) - min(xs)
    level = cut(math.fsum(x * w for x, w, _ in found) / covered, 1e-9 * span) if span else xs[0]
    m2, m3, m4 = (math.fsum(w * (x - level) ** power for x, w, _ in found) / covered for power in (2, 3, 4))
    newest = xs[-source.points :]
    if wanted.statistic == "band":
        return cut(band(newest, level, source.points, *wanted.bins), 1e-4 * math.sqrt(m2))
    spread = sum(w * (m * m + w * w / 12) for _, w, m in found) - sum(w * m for _, w, m in found) ** 2 / covered
    above = [x > float(np.float32(level + math.sqrt(2) / 100 * span)) for x in newest]
    return {
        "mean": level + source.offset,
        "last": xs[-1] + source.offset,
        "min": min(xs) + source.offset,
        "max": max(xs) + source.offset,
        "range": span,
        "std": math.sqrt(m2),
        "rms": math.sqrt((level + source.offset) ** 2 + m2),
        "slope": 1e6 * cut(math.fsum(w * (x - level) * m for x, w, m in found) / spread, 1e-6 * m2**0.5 / frame_us),
        "change": 1e6 * sum(abs(b - a) for a, b in pairwise(xs)) / covered,
        "skew": cut(m3 / m2**1.5, 1e-6) if span else 0.0,
        "kurtosis": cut(m4 / m2**2 - 3, 1e-6) if span else 0.0,
        "crossings": sum(a != b for a, b in pairwise(above)) / max(len(above) - 1, 1),
        "share": sum(w for x, w, _ in found if x == wanted.state) / covered,
    }[wanted.statistic]


def band(xs, level, points, low, high):
    size = 2 ** math.ceil(math.log2(points))
    window = [1 - ((2 * j + 1 - len(xs)) / len(xs)) ** 2 for j in range(len(xs))]
    scale = math.sqrt(2 / (size * sum(h * h for h in window)))
    ys = [(x - level) * h * scale for x, h in zip(xs, window, strict=True)]
    bins = (sum(y * cmath.exp(-2j * math.pi * k * j / size) for j, y in enumerate(ys)) for k in range(low, high + 1))
    return math.sqrt(sum(abs(value) ** 2 for value in bins))


def compute(recipe, recording, ends_us):
    sources = {source.channel: source for source in recipe.inputs}
    return np.array(
        [
            [feature(f, sources[f.channel], recording[f.channel], recipe.frame_us, end_us) for f in recipe.features]
            for end_us in ends_us.tolist()
        ]
    )
