"""Random numbers for kernels, the same on every processor and with every NumPy release.

Handing a NumPy Generator to a kernel costs more than moving an agent does, so a stream is an array of one integer: the
state of SplitMix64 (Steele, Lea, Flood 2014). A loop over bits takes one key from it and hashes the key with a counter.
No draw then waits for the one before, and the loop runs in vector registers.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgefs.compiled import kernel

Stream: TypeAlias = NDArray[np.uint64]


def seeded(seed: int) -> Stream:
    return np.array([int(seed) % 2**64], np.uint64)


@kernel()
def next_key(stream: Stream) -> np.uint64:
    z = stream[0] + np.uint64(0x9E3779B97F4A7C15)
    stream[0] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel()
def draw(key: np.uint64, number: int) -> float:
    """The key's draw of this number, from (0, 1) and never 0.5. The hash is Chris Wellons's lowbias32."""
    u32 = np.uint32
    x = u32(u32(key) + u32(number) * (u32(key >> np.uint64(32)) | u32(1)))
    x = u32(u32(x ^ (x >> u32(16))) * u32(0x7FEB352D))
    x = u32(u32(x ^ (x >> u32(15))) * u32(0x846CA68B))
    return (np.int32(x ^ (x >> u32(16))) + (2.0**31 + 0.5)) * 2.0**-32


@kernel()
def uniform(stream: Stream) -> float:
    return draw(next_key(stream), 0)


def uniforms(stream: Stream, rows: int, columns: int) -> NDArray[np.float64]:
    draws = np.empty(rows * columns)
    _fill(draws, stream)
    return draws.reshape(rows, columns)


@kernel()
def _fill(draws: NDArray[np.float64], stream: Stream) -> None:
    key = next_key(stream)
    for j in range(len(draws)):
        draws[j] = draw(key, j)
