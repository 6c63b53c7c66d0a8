"""The search for a subset of features, as published or refined."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
from joblib import effective_n_jobs

from edgefs.errors import InputError
from edgefs.optimizers import find_optimizer
from edgefs.optimizers.archive import Archive
from edgefs.scoring import Array, Fold, Problem, make_scorer
from edgefs.search import published, refined
from edgefs.search.ledger import Diary, Entries, Ledger, OutOfTime
from edgefs.search.limits import COST, SIZE, Limits
from edgefs.search.options import Outcome, Point, Progress, SearchOptions, Sensors
from edgefs.search.rows import spread_rows

__all__ = ["Outcome", "Point", "Progress", "SearchOptions", "Sensors", "search"]


def search(
    X: Array,
    y: Array,
    folds: Sequence[Fold],
    options: SearchOptions,
    sensors: Sensors | None = None,
    start: Sequence[int] = (),
    progress: Callable[[Progress], object] | None = None,
) -> Outcome:
    """Choose columns of X (unscaled, NaN for missing) that predict the class numbers y.

    `folds` are (train, test) pairs of row numbers. `start` names the columns of an earlier model, which the refined
    search tries too. A time limit or Ctrl-C ends the search with the best subset so far.
    """
    deadline = time.monotonic() + (math.inf if options.time_limit_s is None else options.time_limit_s)
    swarm, width = find_optimizer(options.optimizer), X.shape[1]
    swarm.check(options.params, options.population, options.iterations)
    limits, diary = Limits(width, options.max_features, sensors), Diary(progress)
    scorer = make_scorer(_problem(X, y, folds, options), options.model, options.seed)
    ledger = Ledger(scorer, deadline)
    method: refined.Refined | published.Published
    if options.refine:
        starts = np.isin(np.arange(width), start)[None][: len(start)]
        method = refined.Refined(options, swarm, starts, ledger, limits, diary)
    else:
        budget = {"population": options.population, "iterations": options.iterations}
        optimizer = swarm(width, seed=options.seed, params=options.params, max_features=limits.max_features, **budget)
        method = published.Published(optimizer, ledger, limits, diary)

    stopped: Literal["time limit", "interrupt"] | None = None
    scorer.threads = effective_n_jobs(options.n_jobs)
    with ThreadPoolExecutor(scorer.threads) as pool:
        scorer.pool = pool if scorer.threads > 1 else None
        try:
            method.run()
        except OutOfTime:
            stopped = "time limit"
        except KeyboardInterrupt:
            if not ledger.known:
                raise
            stopped = "interrupt"

    entries = Entries(ledger, limits)
    mask = method.answer(entries)
    return Outcome(
        columns=tuple(np.flatnonzero(mask).tolist()),
        loss=ledger.known[np.packbits(mask).tobytes()],
        evaluations=len(ledger.known),
        history=tuple(diary.history),
        front=_front(entries, SIZE),
        sensor_front=_front(entries, COST) if sensors else (),
        stopped=stopped,
        rows=len(scorer.problem.y),
    )


def _problem(X: Array, y: Array, folds: Sequence[Fold], options: SearchOptions) -> Problem:
    rows = spread_rows(y, folds, refined.MAX_ROWS if options.refine else published.MAX_ROWS, balanced=options.refine)
    if options.refine:  # Equal distances are settled by row order, which must not follow time or class.
        rows = np.random.default_rng(options.seed).permutation(rows)
    problem = Problem.of(X, y, folds, not options.refine, rows)
    if not problem.folds:
        raise InputError("No fold has both training rows and test rows. Give more data, or fewer folds.")
    return problem


def _front(entries: Entries, measure: int) -> tuple[Point, ...]:
    archive: Archive[int] = Archive()
    for index, (size, loss) in enumerate(zip(entries.measures[measure].tolist(), entries.losses.tolist(), strict=True)):
        archive.offer(size, loss, index)
    points = zip(entries.masks(archive.members), archive.costs, archive.sizes, strict=True)
    return tuple(Point(tuple(np.flatnonzero(mask).tolist()), loss, size) for mask, loss, size in points)
