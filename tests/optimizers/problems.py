"""Costs with a known optimum, and a run from start to finish."""

import numpy as np

from edgefs.optimizers import OPTIMIZERS

VARIANTS = [(name, {}) for name in OPTIMIZERS] + [
    (name, dict(c.stronger)) for name, c in OPTIMIZERS.items() if c.stronger
]


def label(value):
    return ",".join(value) or "published" if isinstance(value, dict) else None


def planted(width, relevant, rho=0.9):
    """The fitness of masks when the first `relevant` bits lower the error and the others raise it."""

    def fitness(masks):
        masks = np.asarray(masks)
        found, others = masks[..., :relevant].sum(-1), masks[..., relevant:].sum(-1)
        error = 0.3 * (1 - found / relevant) + 0.2 * others / (width - relevant)
        return rho * error + (1 - rho) * (found + others) / width

    return fitness


def run(optimizer, cost):
    """Every mask that was asked for."""
    asked = []
    while not optimizer.done:
        asked.append(optimizer.ask())
        optimizer.tell(cost(asked[-1]))
    return np.concatenate(asked)
