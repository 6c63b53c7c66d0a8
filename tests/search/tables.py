import numpy as np


def blocks(rows, count=3):
    return [(np.setdiff1d(np.arange(rows), test), test) for test in np.array_split(np.arange(rows), count)]


def planted(useful, features, rows=450, seed=0):
    """Noise, in which the class is the sign of the useful columns' sum."""
    X = np.random.default_rng(seed).normal(size=(rows, features)).astype(np.float32)
    return X, (X[:, useful].sum(axis=1) > 0).astype(int), blocks(rows)
