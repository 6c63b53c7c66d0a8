"""Five nearest neighbours, for sixteen test rows at a time.

Features are rounded to int16, so squared distances are exact integers. They can therefore be reached from the stored
distances of a similar mask, by the few features that differ, with the very same result.

A neighbour is one 32-bit key: the distance as a float above, the row number below. A min/max network then keeps the
nearest five without a branch, and equal distances go to the lower row.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from edgefs.compiled import kernel
from edgefs.scoring.crew import Crew
from edgefs.scoring.lanes import LANES, floats, load, lower, pair_dot, same_bits, store, to_floats, upper, words
from edgefs.scoring.problem import Array, Problem
from edgefs.scoring.scorer import Masks, Scorer

K = 5
NARROW = 32  # Masks up to this size can afford finer rounding.
CLIP_SIGMAS = 8
_NONE = 0xFFFFFFFF
_LAST_KEY = 0xF7FFFFFF
_ROWS_AT_ONCE = 4
_MAX_STORED_BYTES = 80e6
_READ_COST = 24  # Reading stored distances costs about as much as this many features.


class _Layout(NamedTuple):
    blocks: Array
    tested: Array
    labels: Array  # float32, of `tested`
    salts: Array  # uint32, of `tested`: each test row's own order among equally distant rows
    train: Array  # uint32[folds, T]: rows by class, each class padded to a multiple of _ROWS_AT_ONCE
    tags: Array  # uint32[folds, T]: the row again, or _NONE for padding
    bounds: Array  # uint32[folds, classes + 1]
    row_mask: int
    published: bool


class KnnScorer(Scorer):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._layout = tuple(layout := _lay_out(problem))
        self.units = len(layout.blocks)
        self._unit_range = _unit_range(problem)
        self._fine = self._rounded(NARROW)
        self._coarse = self._fine[:0]

        features = len(problem.columns)
        self._stored_size = self.units * layout.train.shape[1] * LANES
        self._stored = np.empty(0, np.uint32)
        self._stored_mask = np.zeros(features, bool)
        self._popularity = np.zeros(features, np.float32)
        self._regret = np.zeros(1)
        self._can_store = features > 2 * NARROW and 4 * self._stored_size <= _MAX_STORED_BYTES

    def _rounded(self, features: int) -> Array:
        """The finest rounding at which a sum of so many squared differences stays below 2**31."""
        return np.rint(self._unit_range * np.float32(int(np.sqrt((2**31 - 256) / features) / 2))).astype(np.int16)

    def _prepare(self, masks: Masks, crew: Crew | None) -> None:
        if not _watch(masks, self._stored_mask, self._popularity, self._regret):
            return
        if not len(self._coarse):
            self._coarse = self._rounded(len(self._fine))
        if self._can_store and self._regret[0] < 0:
            self._store(self._popularity > 0.5, crew or Crew(1))

    def _store(self, mask: Masks, crew: Crew) -> None:
        if not len(self._stored):
            self._stored = np.zeros(self._stored_size, np.uint32)
        unused = np.empty((1, len(self.problem.tested)), np.float32)
        state = self._coarse, self._coarse, self._stored, self._stored_mask
        crew.share(_score, [(mask[None], unused, a, b, True, state, self._layout) for a, b in crew.ranges(self.units)])
        self._stored_mask[:] = mask
        self._regret[0] = 0

    def _fill(self, masks: Masks, out: Array, first: int, last: int) -> None:
        _score(
            masks, out, first, last, False, (self._fine, self._coarse, self._stored, self._stored_mask), self._layout
        )


def _unit_range(problem: Problem) -> Array:
    """Features in [-1, 1]: by their extremes as the papers do, else by their spread as the exported model does."""
    if not problem.published:
        return np.clip(problem.standardized * np.float32(1 / CLIP_SIGMAS), -1, 1)
    low, high = (extreme(problem.columns, axis=1, keepdims=True).astype(float) for extreme in (np.min, np.max))
    return ((2 * (problem.columns - low) / np.where(high > low, high - low, 1)) - 1).astype(np.float32)


def _lay_out(problem: Problem) -> _Layout:
    counts = np.array([np.bincount(problem.y[train], minlength=problem.classes) for train, _ in problem.folds])
    bounds = np.zeros((len(counts), problem.classes + 1), np.uint32)
    bounds[:, 1:] = np.cumsum(counts + -counts % _ROWS_AT_ONCE, axis=1)
    tags = np.full((len(counts), bounds.max()), _NONE, np.uint32)
    for fold, (train, _) in enumerate(problem.folds):
        padding = bounds[fold, :-1] - (np.cumsum(counts[fold]) - counts[fold])
        rows = train[np.argsort(problem.y[train], kind="stable")]
        tags[fold, np.arange(len(rows)) + padding[problem.y[rows]]] = rows
    tested = np.append(problem.tested, np.zeros(LANES, int))
    row_mask = 2 ** len(problem.y).bit_length() - 1
    # With one order for all, a few rows would be everybody's neighbours on coarse features, and luck would decide.
    salts = tested * (0 if problem.published else 40503) & row_mask
    return _Layout(
        problem.blocks,
        tested.astype(np.uint32),
        problem.y[tested].astype(np.float32),
        salts.astype(np.uint32),
        np.where(tags == _NONE, np.uint32(0), tags),
        tags,
        bounds,
        row_mask,
        problem.published,
    )


@kernel()
def _watch(masks: Masks, stored_mask: Masks, popularity: Array, regret: Array) -> bool:
    """Follow which features wide masks have lately held, and say whether there was such a mask.

    `regret` turns negative once storing the popular features' distances would have saved more than it costs.
    """
    wide = False
    for m in range(len(masks)):
        size = from_stored = from_popular = move = 0
        for j in range(len(popularity)):
            size += masks[m, j]
        if size > NARROW:
            wide = True
            for j in range(len(popularity)):
                from_stored += masks[m, j] != stored_mask[j]
                from_popular += masks[m, j] != (popularity[j] > 0.5)
                popularity[j] += np.float32(0.125) * (np.float32(masks[m, j]) - popularity[j])
                move += stored_mask[j] != (popularity[j] > 0.5)
            if regret[0] >= 0:
                regret[0] = max(0.0, regret[0] + min(size, from_stored + _READ_COST) - from_popular - _READ_COST)
                if regret[0] > move + 4 * _READ_COST:
                    regret[0] = -1
    return wide


@register_jitable
def _insert(best: Any, key: Any) -> Any:
    a, b, c, d, e = best
    return (
        lower(a, key),
        lower(b, upper(a, key)),
        lower(c, upper(b, key)),
        lower(d, upper(c, key)),
        lower(e, upper(d, key)),
    )


@register_jitable
def _key(distance: Any, tag: int, salt: Any, row_mask: int) -> Any:
    """The top four bits are the same in every float from 2 to 2**31, so they make room for the row."""
    return (((same_bits(to_floats(distance)) << 4) & ~row_mask) | tag) ^ salt


@register_jitable
def _distance(key: Any, row_mask: int) -> Any:
    return same_bits(((key & ~row_mask) >> 4) | 0x40000000)


@register_jitable
def _pack(values: Array, changed: Array, signs: Array, count: int, panel: Array, norms: Array) -> None:
    """Put the changed features side by side, two to a word, and sum each row's squares."""
    for row in range(len(norms)):
        norms[row] = 1  # Two of these keep every distance at 2 or more.
    for pair in range((count + 1) // 2):
        low, high = values[changed[2 * pair]], values[changed[min(2 * pair + 1, count - 1)]]
        low_sign, high_sign, out = signs[2 * pair], signs[2 * pair + 1], panel[pair]
        for row in range(len(norms)):
            a, b = np.int32(low[row]), np.int32(high[row])
            out[row] = (a & 0xFFFF) | (b << 16)
            norms[row] += low_sign * a * a + high_sign * b * b


@register_jitable
def _tally(tally: Any, votes: Any, is_own: Any) -> Any:
    own, total, squares = tally
    return own + votes * is_own, total + votes, squares + votes * votes


@register_jitable
def _brier(tally: Any) -> Any:
    own, total, squares = tally
    return ((squares / total - own * 2) / total + 1) * 0.5


@register_jitable
def _losses(near: Array, fifth: Any, labels: Any, row_mask: int, published: bool) -> Any:
    """Each lane's loss, from the nearest five of each class and the key of the fifth nearest of all.

    Half of the refined loss comes from votes that fade with distance, which tells a wide margin from a narrow one.
    """
    reach = _distance(fifth, row_mask)
    lead = winner = zero = floats(0)
    hard = soft = zero, zero, zero
    for c in range(len(near)):
        votes = fading = zero
        for i in range(K):
            key = load(near, (c * K + i) * LANES)
            ratio = _distance(key, row_mask) / reach
            votes = votes + (key <= fifth)
            fading = fading + (key <= _LAST_KEY) / (ratio * ratio * ratio * ratio + 1)
        winner, lead = upper(winner, (floats(1) - (votes <= lead)) * c), upper(lead, votes)
        hard, soft = _tally(hard, votes, labels == c), _tally(soft, fading, labels == c)
    return floats(1) - (winner == labels) if published else (_brier(hard) + _brier(soft)) * 0.5


@kernel()
def _score(masks: Masks, out: Array, first: int, last: int, storing: bool, state: Any, layout: Any) -> None:
    fine, coarse, stored, stored_mask = state
    blocks, tested, labels, salts, train, tags, bounds, row_mask, published = layout
    features, rows = fine.shape
    changed, signs = np.empty(features + 1, np.int32), np.empty(features + 1, np.int32)
    near = np.empty((bounds.shape[1] - 1, K * LANES), np.uint32)
    norms, queries = np.empty(rows, np.uint32), np.empty((features // 2 + 2) * LANES, np.uint32)
    panel, result = np.empty((0, rows | LANES), np.uint32), np.empty(LANES, np.float32)
    none = words(_NONE)

    for m in range(len(masks)):
        mask = masks[m]
        size = differences = count = 0
        for j in range(features):
            size += mask[j]
            differences += mask[j] != stored_mask[j]
        reusing = storing or (size > NARROW and differences + _READ_COST < size)
        for j in range(features):
            changed[count] = j
            count += mask[j] != (reusing & stored_mask[j])
        for i in range(count):
            signs[i] = 1 if mask[changed[i]] else -1
        signs[count] = 0
        pairs = (count + 1) // 2
        if pairs > len(panel):
            panel = np.empty((pairs, panel.shape[1]), np.uint32)
        _pack(coarse if size > NARROW else fine, changed, signs, count, panel, norms)

        for block in range(first, last):
            fold, start, width = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            for pair in range(pairs):
                for lane in range(LANES):
                    queries[pair * LANES + lane] = panel[pair, tested[start + lane]]
                both = load(queries, pair * LANES)
                low, high = both * (-2 * signs[2 * pair]) & 0xFFFF, (both >> 16) * (-2 * signs[2 * pair + 1]) << 16
                store(queries, pair * LANES, low | high)
            for lane in range(LANES):
                queries[pairs * LANES + lane] = norms[tested[start + lane]] - (2 if storing else 0)
            own_norms, salt = load(queries, pairs * LANES), load(salts, start)
            members, member_tags = train[fold], tags[fold]

            nearest = none, none, none, none, none
            for c in range(len(near)):
                best = none, none, none, none, none
                for group in range(bounds[fold, c] >> 2, bounds[fold, c + 1] >> 2):
                    t = np.uint32(4 * group)
                    r0, r1, r2, r3 = members[t], members[t + 1], members[t + 2], members[t + 3]
                    d0, d1, d2, d3 = (
                        own_norms + norms[r0],
                        own_norms + norms[r1],
                        own_norms + norms[r2],
                        own_norms + norms[r3],
                    )
                    at = (block * len(members) + t) * LANES
                    if reusing:
                        d0, d1 = d0 + load(stored, at), d1 + load(stored, at + LANES)
                        d2, d3 = d2 + load(stored, at + 2 * LANES), d3 + load(stored, at + 3 * LANES)
                    for pair in range(pairs):
                        query = load(queries, pair * LANES)
                        d0, d1 = (
                            d0 + pair_dot(query, words(panel[pair, r0])),
                            d1 + pair_dot(query, words(panel[pair, r1])),
                        )
                        d2, d3 = (
                            d2 + pair_dot(query, words(panel[pair, r2])),
                            d3 + pair_dot(query, words(panel[pair, r3])),
                        )
                    if storing:
                        store(stored, at, d0)
                        store(stored, at + LANES, d1)
                        store(stored, at + 2 * LANES, d2)
                        store(stored, at + 3 * LANES, d3)
                        continue
                    best = _insert(best, _key(d0, member_tags[t], salt, row_mask))
                    best = _insert(best, _key(d1, member_tags[t + 1], salt, row_mask))
                    best = _insert(best, _key(d2, member_tags[t + 2], salt, row_mask))
                    best = _insert(best, _key(d3, member_tags[t + 3], salt, row_mask))
                for i in range(K):
                    store(near, (c * K + i) * LANES, best[i])
                    nearest = _insert(nearest, best[i])

            store(
                result,
                0,
                _losses(near, lower(nearest[K - 1], _LAST_KEY), load(labels, start), row_mask, published),
            )
            for lane in range(width):
                out[m, start + lane] = result[lane]
