"""Random numbers for kernels: SplitMix64 (Steele, Lea, Flood 2014), whose whole state is an array of one integer.

Handing a NumPy Generator to a kernel costs more than moving an agent does. This stream also makes a seed mean the
same on every processor and with every NumPy release.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgefs.compiled import kernel

Stream: TypeAlias = NDArray[np.uint64]


def seeded(seed: int) -> Stream:
    return np.array([int(seed) % 2**64], np.uint64)


@kernel()
def uniform(stream: Stream) -> float:
    """The next draw from [0, 1)."""
    z = stream[0] + np.uint64(0x9E3779B97F4A7C15)
    stream[0] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel()
def normal(stream: Stream) -> float:
    """A standard normal draw, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


def uniforms(stream: Stream, rows: int, columns: int) -> NDArray[np.float64]:
    draws = np.empty(rows * columns)
    _fill(draws, stream)
    return draws.reshape(rows, columns)


@kernel()
def _fill(draws: NDArray[np.float64], stream: Stream) -> None:
    for j in range(len(draws)):
        draws[j] = uniform(stream)
