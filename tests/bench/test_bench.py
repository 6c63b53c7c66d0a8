import json
import os
import subprocess

import numpy as np
import pytest

from tests.support import EDGEFS

pytestmark = pytest.mark.slow


def test_after_warming_no_selection_compiles_anything(tmp_path, state):
    cache = tmp_path / "cache"

    def kernels_after(*args):
        ran = subprocess.run([*EDGEFS, *map(str, args)], env=os.environ | {"NUMBA_CACHE_DIR": str(cache)})
        assert ran.returncode in (0, 3)
        return {path.name for path in cache.glob("*/*")}

    warmed = kernels_after("bench", "--warm")
    assert any("knn" in name for name in warmed)
    X = np.random.default_rng(0).random((1500, 90))
    header = ",".join([*(f"f{j}" for j in range(90)), "label"])
    np.savetxt(
        tmp_path / "table.csv", np.column_stack((X, X[:, 0] + X[:, 1] > 1)), "%g", ",", header=header, comments=""
    )
    for options in (
        [],
        ["--model", "tree", "--optimizer", "bmoco", "--max-sensors", 3, "--max-features", 2],
        ["--model", "bayes", "--optimizer", "qcham", "--as-published", "--max-sensors", 9],
        ["--model", "knn", "--optimizer", "bchimp1", "--as-published", "--param", "step=xor", "--iterations", 10],
    ):
        assert kernels_after("select", "--input", tmp_path / "table.csv", "--label", "label", *options) == warmed


def test_bench_measures_a_selection_features_and_each_scorer_without_touching_the_state(cli, state):
    result = json.loads(cli("bench", "--json").out)
    assert result["select"]["readings"] == 16 * 10 * 3600
    assert 0 < result["select"]["candidates"] <= result["features"]["features"]
    assert 50 < result["select"]["peak_mb"] < 5000
    assert {rate["model"] for rate in result["scoring"]} == {"knn", "bayes", "tree"}
    assert not state.exists()
