"""Chaotic maps: the ten that BCNRBO names, and the two more that BChimp needs.

Our readings:
- The maps have their textbook forms. Chebyshev's order starts at 2 and grows each step, since order 1 changes nothing.
- BChimp prints Quadratic as x^2 - 1 and Bernoulli as 2x mod 1. In floating point the first ends up alternating
  between two values and the second at zero, so we use x^2 - 2 and a Bernoulli shift that splits at 0.6.
- Every map has states from which rounding never lets it return. A sequence that reaches one starts afresh.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import acos, cos, pi, sin
from typing import Literal, TypeAlias

from edgefs.optimizers.stream import Stream, uniform

MapName: TypeAlias = Literal[
    "chebyshev", "circle", "gauss", "iterative", "logistic", "piecewise", "sine", "singer", "sinusoidal", "tent",
    "quadratic", "bernoulli",
]  # fmt: skip
_EDGE = 1e-9


@dataclass(frozen=True)
class Map:
    step: Callable[[float, int], float]
    """The next state, from the state and the step's number, which starts at 2."""
    states: tuple[float, float] = (0, 1)
    seeds: tuple[float, float] = (0.01, 0.99)


def _piecewise(x: float, _: int) -> float:
    if x < 0.5:
        return x / 0.4 if x < 0.4 else (x - 0.4) / 0.1
    return (0.6 - x) / 0.1 if x < 0.6 else (1 - x) / 0.4


MAPS: dict[MapName, Map] = {
    "chebyshev": Map(lambda x, k: cos(k * acos(x)), states=(-1, 1)),
    "circle": Map(lambda x, _: (x + 0.2 - sin(2 * pi * x) / (4 * pi)) % 1),
    "gauss": Map(lambda x, _: 1 / x % 1),
    "iterative": Map(lambda x, _: sin(0.7 * pi / x), states=(-1, 1)),
    "logistic": Map(lambda x, _: 4 * x * (1 - x)),
    "piecewise": Map(_piecewise),
    "sine": Map(lambda x, _: sin(pi * x)),
    "singer": Map(lambda x, _: 1.07 * (7.86 * x - 23.31 * x**2 + 28.75 * x**3 - 13.302875 * x**4)),
    "sinusoidal": Map(lambda x, _: 2.3 * x**2 * sin(pi * x), seeds=(0.45, 0.92)),
    "tent": Map(lambda x, _: x / 0.7 if x < 0.7 else (1 - x) / 0.3),
    "quadratic": Map(lambda x, _: x**2 - 2, states=(-2, 2)),
    "bernoulli": Map(lambda x, _: x / 0.6 if x < 0.6 else (x - 0.6) / 0.4),
}


def chaos(name: MapName, stream: Stream, x: float | None = None) -> Iterator[float]:
    """The endless sequence that follows state `x` (default: a random one), scaled into (0, 1)."""
    rule = MAPS[name]
    low, high = rule.states

    def seed() -> float:
        return rule.seeds[0] + (rule.seeds[1] - rule.seeds[0]) * uniform(stream)

    x = seed() if x is None else x
    for k in count(2):
        before, x = x, rule.step(x, k)
        if x == before or abs(x) < _EDGE or not _EDGE < (x - low) / (high - low) < 1 - _EDGE:
            x = seed()
        yield (x - low) / (high - low)
