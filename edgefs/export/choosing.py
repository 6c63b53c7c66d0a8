"""`auto`: the smallest kind of model that does as well as any on the folds."""

from collections.abc import Sequence

import numpy as np

from edgefs.classifiers import KINDS
from edgefs.export.fitting import Fits, Trainer, thin
from edgefs.export.forms import Floats, Numbers


def choose(
    X: Floats,
    y: Numbers,
    folds: Sequence[tuple[Numbers, Numbers]],
    seed: int = 0,
    kinds: Sequence[str] = KINDS,
    fits: Fits | None = None,
) -> str:
    scores = dict.fromkeys(kinds, 0.0)
    for train, test in folds:
        train, test = train[thin(y[train], 600)], test[thin(y[test], 600)]
        trainer = Trainer(X[train], y[train], seed)
        for kind in kinds:
            scores[kind] += np.mean(trainer.fit(kind).predict(X[test]) == y[test])
    return max(kinds, key=scores.__getitem__)
