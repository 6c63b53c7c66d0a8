"""The two costly parts of a selection, on one thread: scoring subsets and computing features."""

import time

import msgspec
import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from edgefs import features
from edgefs.bench.process import FRAME_S, simulate
from edgefs.optimizers import OPTIMIZERS
from edgefs.readings import Series
from edgefs.scoring import Problem, make_scorer
from edgefs.units import SECOND

SHAPES = ((300, 60), (2000, 40))
_PEERS = {"knn": KNeighborsClassifier(5), "bayes": GaussianNB(), "tree": DecisionTreeClassifier(random_state=0)}
_PEER_MASKS = 8


class ScoringRate(msgspec.Struct):
    model: str
    rows: int
    features: int
    subsets_per_s: float
    sklearn_subsets_per_s: float


class FeatureRate(msgspec.Struct):
    frames: int
    features: int
    seconds: float


def time_scoring() -> list[ScoringRate]:
    with threadpool_limits(1):
        return [_time_scorer(model, rows, width) for model in _PEERS for rows, width in SHAPES]


def _time_scorer(model: str, rows: int, width: int) -> ScoringRate:
    """A short published search with three folds. scikit-learn then fits and predicts evenly spaced masks of it."""
    X = np.random.default_rng(rows).random((rows, width), np.float32)
    y = (X[:, :4].sum(axis=1) > 2).astype(np.intp)
    folds = [(np.flatnonzero(np.arange(rows) % 3 != fold), np.arange(fold, rows, 3)) for fold in range(3)]
    scorer = make_scorer(Problem.of(X, y, folds, published=True), model)
    optimizer = OPTIMIZERS["qcham"](width, iterations=10)
    optimizer.tell(scorer(optimizer.ask()))  # Loads the kernels.
    asked = []
    started = time.perf_counter()
    while not optimizer.done:
        asked.append(optimizer.ask())
        optimizer.tell(scorer(asked[-1]))
    ours_s = time.perf_counter() - started

    masks = np.concatenate(asked)
    _PEERS[model].fit(X, y).predict(X[:1])
    started = time.perf_counter()
    for mask in masks[:: len(masks) // _PEER_MASKS][:_PEER_MASKS]:
        subset = X[:, mask]
        for train, test in folds:
            _PEERS[model].fit(subset[train], y[train]).predict(subset[test])
    return ScoringRate(model, rows, width, len(masks) / ours_s, _PEER_MASKS / (time.perf_counter() - started))


def time_features() -> FeatureRate:
    times_us, values, _ = simulate()
    recording = {f"sensor{number}": Series(times_us, column.copy()) for number, column in enumerate(values.T)}
    recipe = features.plan([recording], FRAME_S * SECOND, FRAME_S * SECOND // 2)
    with threadpool_limits(1):
        started = time.perf_counter()
        frames = features.compute(recipe, recording, features.frame_ends(recipe, recording))
        return FeatureRate(len(frames), len(recipe.features), time.perf_counter() - started)
