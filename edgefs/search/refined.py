"""The default search: rank, find good subsets greedily, let the swarm recombine them, and polish."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgefs.optimizers import Optimizer
from edgefs.scoring import COMPILED, Array, Masks, importances, make_scorer
from edgefs.search.climber import Climber, Prices, Step, toggled
from edgefs.search.ledger import Diary, Entries, Ledger
from edgefs.search.limits import ALLOWED, Limits
from edgefs.search.options import SearchOptions
from edgefs.search.rows import spread_rows

MAX_ROWS = 2000
T = dict(
    tiers=(250, 700),
    trees=40,
    tree_rows=600,
    price=0.002,
    noise=0.0,
    back=16,
    pool=32,
    cand=1000,
    pop=10,
    it=12,
    climb=1,
    second=1,
)


class Refined:
    def __init__(
        self,
        options: SearchOptions,
        swarm: type[Optimizer[Any]],
        start: Masks,
        ledger: Ledger,
        limits: Limits,
        diary: Diary,
    ) -> None:
        self._options, self._swarm, self._start = options, swarm, start
        self.ledger, self._limits, self._diary = ledger, limits, diary
        self._prices = Prices(T["price"])

    def run(self) -> None:
        limits = self._limits
        self._merit = merit = self._rank()
        ranked = np.argsort(-merit, kind="stable")
        place = np.argsort(ranked)
        prefixes = np.array([self._fit(place < size) for size in range(1, min(T["back"], len(merit)) + 1)])
        climber = Climber([*self._rough_ledgers(), self.ledger], limits, self._prices, ranked[: T["cand"]])
        top = climber.best(prefixes)
        self._prices = climber.prices = self._set_prices(top.mask)
        starts = [top, *(climber.best(self._fit(mask)[None]) for mask in self._start)]
        starts.append(climber.grow(self._fit(place < 0) if limits.kept.any() else place < 0))
        starts.append(climber.shrink(prefixes[-1]))
        best = self._fly(climber, starts, ranked)
        if T["climb"]:
            climber.climb(best)
        if limits.priced:
            for budget in range(
                max(1, limits.kept.sum()), min(limits.max_sensors, limits.used(best.mask).sum() + 2) + 1
            ):
                inner = climber.within(budget)
                inner.climb(inner.best(inner.limits.fit(best.mask, merit)[None]))

    def answer(self, entries: Entries) -> Masks:
        return entries.masks([np.argmin(entries.losses + self._prices.of(entries.measures))])[0]

    def _fit(self, mask: Masks) -> Masks:
        return mask if self._limits.measure(mask[None])[ALLOWED, 0] else self._limits.fit(mask, self._merit)

    def _rank(self) -> Array:
        problem, rng = self.ledger.scorer.problem, np.random.default_rng(self._options.seed)
        width = len(problem.columns)
        trees = round(T["trees"] * max(0.3, width / 100) ** 0.5)
        merit = importances(problem, np.arange(width), trees, T["tree_rows"], rng)
        if T["second"] and width > 48:
            leaders = np.argsort(-merit, kind="stable")[: max(32, width // 8)]
            merit += importances(problem, leaders, trees // 2, T["tree_rows"], rng)
        return merit

    def _rough_ledgers(self) -> list[Ledger]:
        problem, model = self.ledger.scorer.problem, self._options.model
        model = model if isinstance(model, str) and model in COMPILED else "knn"
        sizes = [rows for rows in T["tiers"] if 1.8 * rows < len(problem.y)]
        problems = [problem.only(spread_rows(problem.y, problem.folds, rows, balanced=True)) for rows in sizes]
        return [Ledger(make_scorer(rough, model), self.ledger.deadline) for rough in problems if rough.folds]

    def _set_prices(self, mask: Masks) -> Prices:
        scorer, limits = self.ledger.scorer, self._limits
        losses, weights = scorer.row_losses(mask[None])[0], scorer.problem.weights
        noise = float(np.sqrt((weights**2 * (losses - (losses * weights).sum()) ** 2).sum()))
        feature = T["price"] + T["noise"] * noise
        if not limits.costs.any():
            return Prices(feature)
        return Prices(feature, 0, feature / limits.costs.mean())

    def _fly(self, climber: Climber, starts: list[Step], ranked: Array) -> Step:
        options = self._options
        seeds = np.array([step.mask for step in sorted(starts, key=lambda step: step.fitness)])
        wanted = seeds.any(axis=0) | climber.helpful
        pool = np.concatenate((np.flatnonzero(wanted), ranked[~wanted[ranked]]))[: max(T["pool"], wanted.sum())]
        population = options.population or T["pop"]
        rng = np.random.default_rng(options.seed)
        first = seeds[np.arange(population) % len(seeds)][:, pool]
        first[len(seeds) :] ^= rng.random(first[len(seeds) :].shape) < 2 / len(pool)
        optimizer = self._swarm(
            len(pool),
            seed=options.seed,
            population=population,
            iterations=options.iterations or T["it"],
            params={**self._swarm.stronger, **options.params},
            start=first,
            max_features=min(self._limits.max_features, 2 * int(seeds[0].sum()) + 2),
        )

        def widen(bits: Masks) -> Masks:
            masks = np.zeros((len(bits), len(ranked)), bool)
            masks[:, pool] = bits
            return np.array([self._fit(mask) for mask in masks]) if self._limits.priced else masks

        self._diary.follow(optimizer, lambda bits: climber.fitness(widen(bits)), self.ledger)
        return climber.best(widen(optimizer.best_mask[None]))
