from itertools import combinations

import numpy as np
import pytest

from edgefs.errors import InputError
from edgefs.search import SearchOptions, Sensors, search
from tests.search.tables import planted

SENSOR_OF = np.arange(40) // 5
EQUAL = np.ones(8)


def used(columns):
    return set(SENSOR_OF[list(columns)].tolist())


def test_fewer_sensors_win_at_equal_accuracy():
    X, y, folds = planted([0, 5, 10], 40)
    X[:, 35:38] = X[:, [0, 5, 10]]
    assert search(X, y, folds, SearchOptions(), Sensors(SENSOR_OF, EQUAL)).columns == (35, 36, 37)


@pytest.mark.parametrize(("dear", "cheap"), [(0, 7), (7, 0)])
def test_the_cheaper_sensor_wins_at_equal_accuracy(dear, cheap):
    X, y, folds = planted([0, 1], 40)
    X[:, 35:37] = X[:, :2]
    costs = np.where(np.arange(8) == dear, 5, 1)
    assert used(search(X, y, folds, SearchOptions(), Sensors(SENSOR_OF, costs)).columns) == {cheap}


def test_every_budget_has_its_best_sensors():
    X, _, folds = planted([0], 40, rows=900)
    y = X[:, [10, 11, 20, 30]] @ [1, 1, 0.8, 0.5] > 0
    front = search(X, y, folds, SearchOptions(), Sensors(SENSOR_OF, EQUAL)).sensor_front
    assert [(point.cost, used(point.columns)) for point in front[:3]] == [(1, {2}), (2, {2, 4}), (3, {2, 4, 6})]


def test_the_front_reaches_the_budgets_below_a_dear_sensor():
    X, _, folds = planted([0], 40, rows=900)
    y = X[:, [0, 10, 20, 30]] @ [2, 1, 1, 1] > 0
    front = search(X, y, folds, SearchOptions(), Sensors(SENSOR_OF, [50, *EQUAL[1:]])).sensor_front
    assert {point.cost: used(point.columns) for point in front}[3] == {2, 4, 6}
    assert {0, 2, 4, 6} in [used(point.columns) for point in front]


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_limits_hold_for_the_answer_and_the_fronts_or_are_refused(refine, seed):
    rng = np.random.default_rng(seed)
    X, y, folds = planted([0, 6, 12, 18, 24], 40, rows=120, seed=seed)
    X[:, 35:] = 1
    costs, kept = rng.choice([0, 0.1, 1, 3], 8), set(rng.choice(8, rng.integers(3)).tolist())
    max_features, max_sensors, max_cost = rng.integers(1, 8), rng.integers(1, 5), rng.choice([0, 0.3, 2, 5, 20])

    def allowed(sensors):
        fits = len(sensors) <= min(max_sensors, max_features) and costs[list(sensors)].sum() <= max_cost + 1e-9
        return fits and kept <= set(sensors)

    options = SearchOptions(refine=refine, max_features=max_features, iterations=3)
    arguments = X, y, folds, options, Sensors(SENSOR_OF, costs, sorted(kept), max_sensors, max_cost)
    if not any(allowed(sensors) for count in (1, 2) for sensors in combinations(range(8), count)):
        with pytest.raises(InputError, match="limit"):
            search(*arguments)
        return
    outcome = search(*arguments)
    for subset in (outcome, *outcome.front, *outcome.sensor_front):
        assert allowed(used(subset.columns))
        assert 1 <= len(subset.columns) <= max_features
    for point in outcome.sensor_front:
        assert point.cost == pytest.approx(costs[list(used(point.columns))].sum())


@pytest.mark.parametrize("refine", [True, False])
def test_under_a_limit_the_right_sensor_is_found(refine):
    outcome = search(*planted([26, 28], 40), SearchOptions(refine=refine), Sensors(SENSOR_OF, EQUAL, max_sensors=1))
    assert {26, 28} <= set(outcome.columns)
