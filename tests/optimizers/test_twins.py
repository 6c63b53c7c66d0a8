import numpy as np
import pytest

from edgefs.optimizers import OPTIMIZERS
from edgefs.optimizers.stream import normal, seeded, uniforms
from tests.optimizers import naive
from tests.optimizers.problems import VARIANTS, label, planted, run


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=label)
@pytest.mark.parametrize(("width", "limit", "iterations"), [(37, 37, 12), (2, 2, 8), (19, 4, 8), (6, 6, 70)])
def test_whole_run_asks_for_the_same_masks_as_its_naive_twin(name, params, width, limit, iterations):
    fitness = planted(width, width // 2)
    u = naive.Draws(width)
    cost = naive.Costs(fitness, u, limit)
    getattr(naive, name)(u, cost, width, 6, iterations, **params)
    optimizer = OPTIMIZERS[name](
        width, seed=width, population=6, iterations=iterations, params=params, max_features=limit
    )
    assert run(optimizer, fitness).tolist() == cost.seen
    assert (optimizer.best_mask.tolist(), optimizer.best_cost) == (cost.best, cost.lowest)


def test_stream_gives_the_reference_output_of_splitmix64():
    reference = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert uniforms(seeded(0), 1, 3)[0].tolist() == [(word >> 11) / 2**53 for word in reference]


def test_normal_draws_are_standard():
    stream = seeded(1)
    draws = np.array([normal(stream) for _ in range(20_000)])
    assert [draws.mean(), draws.std(), np.mean(draws > 1.645)] == pytest.approx([0, 1, 0.05], abs=0.015)
