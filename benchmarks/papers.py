"""QCham as published on the 18 tables of its paper, beside the paper's figures. It prints docs/papers.md's tables.

As in the paper: 25 runs, each on a new 70/30 split, 20 agents, 30 iterations, 5-NN. Splits are stratified.

"Held out" is the protocol that the paper states: the search sees only the 70%, in three folds, and accuracy comes from
the 30%. "Searched" lets the search score masks on that 30%, and then reports the same rows. Cham and random search run
under "searched" too, on the same splits and seeds, with the same 620 masks.
"""

import warnings
from collections import Counter

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.harness import print_table
from edgefs.compare.significance import duels
from edgefs.scoring import Problem, make_scorer
from edgefs.search import SearchOptions, search
from tests.support import DATA

RUNS = 25
# Abd Elaziz et al. 2022: QCham's mean fitness, best fitness, accuracy and features, and Cham's mean fitness.
PAPER = {
    "Breastcancer": (0.0555, 0.0526, 0.9857, 4, 0.0669),
    "BreastEW": (0.0638, 0.0458, 0.9688, 5, 0.0680),
    "CongressEW": (0.0373, 0.0373, 0.9540, 3, 0.0613),
    "Exactly": (0.0467, 0.0462, 0.9743, 6, 0.0842),
    "Exactly2": (0.2357, 0.2327, 0.7358, 3, 0.2809),
    "HeartEW": (0.1457, 0.1205, 0.8944, 3, 0.1617),
    "IonosphereEW": (0.0352, 0.0176, 0.9834, 3, 0.0594),
    "KrvskpEW": (0.0784, 0.0645, 0.9627, 9, 0.0908),
    "Lymphography": (0.0938, 0.0556, 0.9666, 3, 0.0929),
    "M-of-n": (0.0491, 0.0462, 0.9935, 3, 0.0666),
    "PenglungEW": (0.0546, 0.0071, 0.8567, 25, 0.1471),
    "SonarEW": (0.0571, 0.0300, 0.9714, 13, 0.0886),
    "SpectEW": (0.1568, 0.1394, 0.8833, 6, 0.1661),
    "Tic-tac-toe": (0.2148, 0.2120, 0.7938, 3, 0.2462),
    "Vote": (0.0568, 0.0275, 0.9825, 2, 0.0909),
    "WaveformEW": (0.2568, 0.2354, 0.7732, 5, 0.2843),
    "WineEW": (0.0267, 0.0154, 1.0000, 4, 0.0477),
    "Zoo": (0.0196, 0.0188, 1.0000, 7, 0.0234),
}


def one_split(X, y, seed):
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # Lymphography has a class of two rows.
        folds = list(StratifiedKFold(3).split(train, y[train]))
    errors = make_scorer(Problem.of(X, y, [(train, test)], published=True), "knn")

    def accuracy(columns):
        return 1 - errors(np.isin(np.arange(X.shape[1]), columns)[None])[0]

    def published(optimizer):
        return SearchOptions(optimizer, refine=False, seed=seed)

    figures = {name: search(X, y, [(train, test)], published(name)) for name in ("qcham", "cham", "random")}
    searched, honest = figures["qcham"], search(X[train], y[train], folds, published("qcham"))
    return {name: outcome.history[-1] for name, outcome in figures.items()} | {
        "searched accuracy": 1 - searched.loss,
        "searched features": len(searched.columns),
        "held-out fitness": honest.history[-1],
        "held-out accuracy": accuracy(honest.columns),
        "held-out features": len(honest.columns),
        "all features": accuracy(range(X.shape[1])),
    }


def measure(name):
    """Each figure's values over the runs."""
    table = np.loadtxt(DATA / "tabular" / f"{name}.csv.gz", delimiter=",", skiprows=1, dtype=str)
    X, y = table[:, :-1].astype(np.float32), np.unique(table[:, -1], return_inverse=True)[1]
    runs = [one_split(X, y, seed) for seed in range(RUNS)]
    return {figure: np.array([run[figure] for run in runs]) for figure in runs[0]}


def show(title, header, digits, rows):
    rows = {**rows, "Mean": np.mean(list(rows.values()), axis=0)}
    cells = [[name, *(f"{x:.{places}f}" for x, places in zip(row, digits, strict=True))] for name, row in rows.items()]
    print_table(title, ["Table", *header], cells)


def main():
    runs = {name: measure(name) for name in PAPER}

    def means(name, *figures):
        return [runs[name][figure].mean() for figure in figures]

    show(
        "QCham's accuracy and features",
        ["Paper", "Held out", "Searched", "All features", "Features: paper", "Held out", "Searched"],
        [3, 3, 3, 3, 1, 1, 1],
        {
            name: [
                accuracy,
                *means(name, "held-out accuracy", "searched accuracy", "all features"),
                features,
                *means(name, "held-out features", "searched features"),
            ]
            for name, (_, _, accuracy, features, _) in PAPER.items()
        },
    )
    show(
        "Mean fitness, and QCham's best",
        ["QCham: paper", "Held out", "Searched", "Best: paper", "Searched", "Cham: paper", "Searched", "Random"],
        [4] * 8,
        {
            name: [
                mean,
                *means(name, "held-out fitness", "qcham"),
                best,
                runs[name]["qcham"].min(),
                cham,
                *means(name, "cham", "random"),
            ]
            for name, (mean, best, _, _, cham) in PAPER.items()
        },
    )
    tests = [duels(np.column_stack([each["qcham"], each["cham"], each["random"]]), 0) for each in runs.values()]
    counts = {
        rival: Counter(test[place].outcome for test in tests) for place, rival in ((1, "Cham"), (2, "Random search"))
    }
    print_table(
        "Tables on which QCham's fitness differs (Wilcoxon at 0.05, Holm)",
        ["Against", "QCham is better", "No difference", "QCham is worse"],
        [[rival, count["loss"], count["tie"], count["win"]] for rival, count in counts.items()],
    )


if __name__ == "__main__":
    main()
