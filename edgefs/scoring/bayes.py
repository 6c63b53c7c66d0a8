"""Gaussian naive Bayes. Each fold's means and variances are found once, and a mask only sums their terms."""

from typing import Any

import numpy as np

from edgefs.classifiers import VARIANCE_FLOOR
from edgefs.compiled import kernel
from edgefs.scoring.problem import Array, Problem
from edgefs.scoring.scorer import Masks, Scorer

_PUBLISHED_FLOOR = 1e-9  # scikit-learn's default
_TILE = 256


class BayesScorer(Scorer):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        shape = len(problem.folds), problem.classes, len(problem.columns)
        means, variances, priors = np.zeros(shape), np.ones(shape), np.full(shape[:2], -np.inf)
        for fold, (train, _) in enumerate(problem.folds):
            for c in np.unique(problem.y[train]):
                members = problem.standardized[:, train[problem.y[train] == c]].astype(float)
                means[fold, c], variances[fold, c] = members.mean(axis=1), members.var(axis=1)
                priors[fold, c] = np.log(members.shape[1]) if problem.published else 0
        variances += _PUBLISHED_FLOOR if problem.published else VARIANCE_FLOOR
        self._terms = means, -0.5 / variances, -0.5 * np.log(variances), priors
        values = np.ascontiguousarray(problem.standardized[:, problem.tested])
        self._rows = values, problem.y[problem.tested], problem.test_bounds

    def _fill(self, masks: Masks, out: Array, first: int, last: int) -> None:
        _score(masks, out, first, last, self._rows, self._terms, self.problem.published)


@kernel()
def _score(masks: Masks, out: Array, first: int, last: int, rows: Any, terms: Any, published: bool) -> None:
    values, labels, bounds = rows
    means, slopes, offsets, priors = terms
    classes = priors.shape[1]
    likelihoods = np.empty((classes, _TILE))
    for m in range(len(masks)):
        for fold in range(first, last):
            for start in range(bounds[fold], bounds[fold + 1], _TILE):
                count = min(_TILE, bounds[fold + 1] - start)
                for c in range(classes):
                    for q in range(count):
                        likelihoods[c, q] = priors[fold, c]
                for j in range(masks.shape[1]):
                    if masks[m, j]:
                        x = values[j, start : start + count]
                        for c in range(classes):
                            mean, slope, offset = means[fold, c, j], slopes[fold, c, j], offsets[fold, c, j]
                            for q in range(count):
                                likelihoods[c, q] += offset + slope * (x[q] - mean) * (x[q] - mean)
                for q in range(count):
                    out[m, start + q] = _loss(likelihoods, q, labels[start + q], published)


@kernel(inline="always")
def _loss(likelihoods: Array, q: int, label: int, published: bool) -> float:
    winner = 0
    for c in range(len(likelihoods)):
        winner = c if likelihoods[c, q] > likelihoods[winner, q] else winner
    if published:
        return 1.0 * (winner != label)
    own = total = squares = 0.0
    for c in range(len(likelihoods)):
        odds = np.exp(max(likelihoods[c, q] - likelihoods[winner, q], -40.0))
        own, total, squares = own + odds * (c == label), total + odds, squares + odds * odds
    return 0.5 * ((squares / total - 2 * own) / total + 1)
