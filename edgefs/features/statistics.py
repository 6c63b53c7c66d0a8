"""The statistics, over frames that hold equally many readings.

Every result is a function of one row alone, so that it has the same bits in any batch. Each attribute is worked out
on first use: a model pays only for the statistics that it kept.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgefs.features.recipe import Feature, Input
from edgefs.units import SECOND

Floats = NDArray[np.float64]

# Below these, a result is rounding noise that a tree could split on and another machine would not reproduce.
_NEGLIGIBLE = 1e-6
_NEGLIGIBLE_BAND = 1e-4
# Quantised readings often equal their mean, but never a level that lies an irrational way above it.
_CROSSING_LIFT = 0.01414213562373095


@dataclass(frozen=True, slots=True)
class Steps:
    """A channel as a staircase: each value, less the offset, stands from its start until its stop."""

    starts_us: NDArray[np.int64]
    stops_us: NDArray[np.int64]
    values: NDArray[np.float32]


def _rows(array: NDArray[Any], first: NDArray[np.intp], count: int) -> NDArray[Any]:
    """A copy of the `count` elements from each of `first` on."""
    size = array.itemsize
    return np.ndarray((len(array) - count + 1, count), array.dtype, array, strides=(size, size))[first]


def _dot(left: NDArray[Any], right: NDArray[Any]) -> Floats:
    return np.einsum("ij,ij->i", left, right)


def _denoised(values: NDArray[Any], floor: Floats | float) -> Floats:
    return np.where(np.abs(values) > floor, values, 0.0)


@lru_cache(maxsize=64)
def _taper(count: int, size: int) -> NDArray[np.float32]:
    """A parabolic window, scaled so that a band's value is its root mean square."""
    window = 1 - ((2 * np.arange(count) + 1 - count) / count) ** 2
    return (window * np.sqrt(2 / (size * np.sum(window**2)))).astype(np.float32)


class Frames:
    """Frames that end at `ends_us` and each hold the `count` steps from `first` on."""

    def __init__(
        self,
        source: Input,
        steps: Steps,
        frame_us: int,
        ends_us: NDArray[np.int64],
        first: NDArray[np.intp],
        count: int,
    ) -> None:
        self._source = source
        self._frame_us = frame_us
        self._samples = _rows(steps.values, first, count)
        self._starts = _rows(steps.starts_us, first, count)
        self._stops = _rows(steps.stops_us, first, count)
        self._ends_us = ends_us
        np.maximum(self._starts[:, 0], ends_us - frame_us, out=self._starts[:, 0])
        np.minimum(self._stops[:, -1], ends_us, out=self._stops[:, -1])
        self._weights = (self._stops - self._starts).astype(np.float64)
        self.covered_us = np.einsum("ij->i", self._weights)

    def feature(self, feature: Feature) -> NDArray[Any]:
        if feature.statistic == "share":
            return _dot(self._weights, (self._samples == feature.state).astype(np.float64)) / self.covered_us
        if feature.statistic == "band":
            low, high = feature.bins
            band = self._spectrum[:, 2 * low : 2 * high + 2]
            return _denoised(np.sqrt(_dot(band, band)), _NEGLIGIBLE_BAND * self.std)
        return getattr(self, feature.statistic)

    @cached_property
    def _values(self) -> Floats:
        return self._samples.astype(np.float64)

    @cached_property
    def _lowest(self) -> Floats:
        return self._samples.min(axis=1).astype(np.float64)

    @cached_property
    def _highest(self) -> Floats:
        return self._samples.max(axis=1).astype(np.float64)

    @cached_property
    def _level(self) -> Floats:
        level = _denoised(_dot(self._weights, self._values) / self.covered_us, 1e-9 * self.range)
        return np.where(self.range > 0, level, self._lowest)

    @cached_property
    def _deviations(self) -> Floats:
        return self._values - self._level[:, None]

    @cached_property
    def _weighted(self) -> Floats:
        return self._weights * self._deviations

    @cached_property
    def _squares(self) -> Floats:
        return self._deviations * self._deviations

    @cached_property
    def _variance(self) -> Floats:
        return _dot(self._weighted, self._deviations) / self.covered_us

    @cached_property
    def _spectrum(self) -> NDArray[np.float32]:
        """Real and imaginary parts in turn."""
        newest = self._deviations[:, -self._source.points :]
        size = self._source.fft_size
        tapered = np.zeros((len(newest), size), np.float32)
        tapered[:, : newest.shape[1]] = newest
        tapered[:, : newest.shape[1]] *= _taper(newest.shape[1], size)
        return np.fft.rfft(tapered).view(np.float32)

    @property
    def mean(self) -> Floats:
        return self._level + self._source.offset

    @property
    def last(self) -> Floats:
        return self._samples[:, -1].astype(np.float64) + self._source.offset

    @property
    def min(self) -> Floats:
        return self._lowest + self._source.offset

    @property
    def max(self) -> Floats:
        return self._highest + self._source.offset

    @cached_property
    def range(self) -> Floats:
        return self._highest - self._lowest

    @cached_property
    def std(self) -> Floats:
        return np.sqrt(self._variance)

    @property
    def rms(self) -> Floats:
        return np.sqrt(self.mean**2 + self._variance)

    @property
    def skew(self) -> Floats:
        third = _dot(self._weighted, self._squares) / self.covered_us
        return _denoised(third / (self._variance * self.std), _NEGLIGIBLE)

    @property
    def kurtosis(self) -> Floats:
        fourth = _dot(self._weights * self._squares, self._squares) / self.covered_us
        return _denoised(fourth / self._variance**2 - 3, _NEGLIGIBLE)

    @property
    def slope(self) -> Floats:
        """Of the least-squares line through the staircase, per second."""
        middles = (self._starts + self._stops - (2 * self._ends_us - self._frame_us)[:, None]) / 2
        centre = _dot(self._weights, middles) / self.covered_us
        spread = _dot(self._weights, middles**2 + self._weights**2 / 12) - self.covered_us * centre**2
        per_us = _dot(self._weighted, middles) / spread
        return _denoised(per_us, _NEGLIGIBLE * self.std / self._frame_us) * SECOND

    @property
    def change(self) -> Floats:
        """The way travelled up and down, per second."""
        return np.einsum("ij->i", np.abs(np.diff(self._values))) / self.covered_us * SECOND

    @property
    def crossings(self) -> Floats:
        """The share of steps between readings that cross the mean."""
        level = (self._level + _CROSSING_LIFT * self.range).astype(np.float32)
        above = self._samples[:, -self._source.points :] > level[:, None]
        return np.count_nonzero(above[:, 1:] != above[:, :-1], axis=1) / max(above.shape[1] - 1, 1)
