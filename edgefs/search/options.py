"""What a search is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from edgefs.scoring import Array


@dataclass(frozen=True)
class SearchOptions:
    """`refine=False` runs the optimizer as published. `model` is a kind of model or a scikit-learn classifier.

    `n_jobs` is the number of threads, with None for one and -1 for every core. It never changes the outcome.
    """

    optimizer: str = "bcnrbo"
    params: Mapping[str, object] = field(default_factory=dict)
    population: int | None = None
    iterations: int | None = None
    refine: bool = True
    model: Any = "knn"
    max_features: int | None = None
    time_limit_s: float | None = None
    n_jobs: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Sensors:
    """Each feature's sensor number, each sensor's cost, the sensors that must be used, and hard limits."""

    of_feature: Array | Sequence[int]
    costs: Array | Sequence[float]
    kept: Array | Sequence[int] = ()
    max_sensors: int | None = None
    max_cost: float | None = None


@dataclass(frozen=True)
class Point:
    """A subset on a front. `cost` is its number of features, or on the sensors' front the cost of its sensors."""

    columns: tuple[int, ...]
    loss: float
    cost: float


@dataclass(frozen=True)
class Progress:
    stage: str
    evaluations: int


@dataclass(frozen=True)
class Outcome:
    """Losses are the search's own and flatter the subset. As published they are error rates, else Brier losses.

    history: the lowest fitness so far, at the swarm's start and after each of its iterations.
    front: the subsets that no other beat in both size and loss, smallest first.
    sensor_front: the best subset found at each sensor cost, cheapest first; empty if no sensors were given.
    rows: how many of the rows the search used.
    """

    columns: tuple[int, ...]
    loss: float
    evaluations: int
    history: tuple[float, ...]
    front: tuple[Point, ...]
    sensor_front: tuple[Point, ...]
    stopped: Literal["time limit", "interrupt"] | None
    rows: int
