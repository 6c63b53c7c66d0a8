"""The wins over random search, at an equal number of masks, that an independent NumPy prototype of the methods showed.

On the two tables 30% of the rows are set aside, and kNN is scored on 30% of the rest. Each seed has its own split.
"""

from functools import cache

import numpy as np
import pytest
from scipy.stats import wilcoxon
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split

from edgefs.compare.indicators import hypervolume, reference_front
from edgefs.optimizers import OPTIMIZERS
from edgefs.scoring import Problem, make_scorer
from tests.optimizers.problems import label, planted, run

SEEDS = 40
PLANTED, TABLES = ("planted-40", "planted-200"), ("breast cancer", "wine+noise")
PROBLEMS = PLANTED + TABLES
# The prototype's mean fitness on the planted problems, and the problems on which it beat random search.
PROTOTYPE = [
    ("random", {"sized": True}, (0.137, 0.186), TABLES),
    ("cham", {}, (0.049, 0.109), PROBLEMS),
    ("qcham", {}, (0.099, 0.151), PROBLEMS),
    ("qcham", {"dtheta": 0}, (0.099, 0.154), (*PLANTED, "breast cancer")),
    ("qcham", {"anchor": True}, (0.021, 0.074), PROBLEMS),
    ("pso", {}, (0.085, 0.145), PROBLEMS),
    ("ga", {}, (0.021, 0.081), PROBLEMS),
    ("gwo", {}, (0.026, 0.075), PROBLEMS),
    ("woa", {}, (0.134, 0.185), ["wine+noise"]),
    ("bcnrbo", {}, (0.023, 0.056), PROBLEMS),
    ("bnrbo", {}, (0.022, 0.054), PROBLEMS),
    ("bcnrbo", {"clamp": False}, (0.020, 0.028), PROBLEMS),
    ("bchimp1", {}, (0.124, 0.169), ["wine+noise"]),
    ("bchimp1", {"step": "xor"}, (0.025, 0.051), PROBLEMS),
    ("bchimp2", {}, (0.023, 0.051), PROBLEMS),
]


@cache
def errors_of(problem, seed):
    """The width, and the function from masks to errors."""
    if problem.startswith("planted"):
        width, relevant = {"planted-40": (40, 8), "planted-200": (200, 20)}[problem]
        return width, planted(width, relevant, rho=1)
    X, y = (load_wine if problem == "wine+noise" else load_breast_cancer)(return_X_y=True)
    if problem == "wine+noise":
        X = np.hstack((X, np.random.default_rng(seed).random((len(y), 87))))
    rest, _ = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    fold = train_test_split(rest, test_size=0.3, stratify=y[rest], random_state=seed)
    return X.shape[1], make_scorer(Problem.of(X, y, [fold], published=True), "knn")


@cache
def best_fitness(problem, name, params=(), seeds=SEEDS, **budget):
    found = []
    for seed in range(seeds):
        width, errors = errors_of(problem, seed)
        optimizer = OPTIMIZERS[name](width, seed=seed, params=dict(params), **budget)
        run(optimizer, lambda masks, errors=errors: 0.9 * errors(masks) + 0.1 * masks.mean(axis=1))
        found.append(optimizer.best_cost)
    return np.array(found)


def significant(gains):
    return np.mean(gains) > 0 and wilcoxon(gains).pvalue < 0.05


@pytest.mark.parametrize(
    ("name", "params", "problem"),
    [
        pytest.param(name, params, problem, marks=() if problem in PLANTED else pytest.mark.slow)
        for name, params, _, wins in PROTOTYPE
        for problem in wins
    ],
    ids=label,
)
def test_optimizer_beats_random_search(name, params, problem):
    kind = OPTIMIZERS[name]
    by_chance = best_fitness(problem, "random", population=kind.population, iterations=kind.iterations)
    assert significant(by_chance - best_fitness(problem, name, tuple(params.items())))


@pytest.mark.slow
def test_published_bchimp1_beats_random_search_narrowly_on_many_bits():
    """The prototype saw this win too. It is a fifth of the deviation between runs, so it takes many seeds to show."""
    by_chance = best_fitness("planted-200", "random", seeds=400, population=10, iterations=100)
    assert significant(by_chance - best_fitness("planted-200", "bchimp1", seeds=400))


@pytest.mark.parametrize(("name", "params", "means"), [row[:3] for row in PROTOTYPE], ids=label)
def test_mean_fitness_is_the_prototypes(name, params, means):
    for problem, mean in zip(PLANTED, means, strict=True):
        fitness = best_fitness(problem, name, tuple(params.items()))
        # Three standard errors of the difference from a mean of 20 runs, and that mean's rounding.
        assert fitness.mean() == pytest.approx(mean, abs=3 * fitness.std() * np.sqrt(1 / 20 + 1 / SEEDS) + 0.0005)


def volumes(problem, name, **options):
    found = []
    for seed in range(SEEDS):
        width, errors = errors_of(problem, seed)
        masks = run(OPTIMIZERS[name](width, seed=seed, **options), errors)
        found.append(hypervolume(reference_front([np.column_stack((masks.mean(axis=1), errors(masks)))])))
    return np.array(found)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS)
def test_bmoco_covers_more_than_random_search(problem):
    budget = {"population": 10, "iterations": 34}
    chance, v_only = volumes(problem, "random", **budget), volumes(problem, "bmoco", params={"transfer": "v"})
    assert significant(volumes(problem, "bmoco") - chance)
    assert significant(v_only - chance)
    if problem in ("planted-40", "wine+noise"):
        assert significant(v_only - volumes(problem, "random", params={"sized": True}, **budget))
