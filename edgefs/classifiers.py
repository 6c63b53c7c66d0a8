"""The kinds of final model, as scikit-learn classifiers for standardised features."""

from typing import Any

from edgefs.errors import InputError

KINDS = ("knn", "bayes", "tree", "forest", "svm", "qda", "mlp", "linear")

NEIGHBOURS = 5
VARIANCE_FLOOR = 0.01
"""Added to a class's variances, so that a feature that is constant within the class does not decide alone."""


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(f"There is no model {kind!r}. Choose one of {', '.join(KINDS)}.")


def build(kind: str, seed: int = 0) -> Any:
    """An unfitted classifier. Classes weigh evenly wherever scikit-learn's constructor can say so."""
    from sklearn import discriminant_analysis, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree

    check_kind(kind)
    shared = {"class_weight": "balanced", "random_state": seed}
    return {
        "knn": lambda: neighbors.KNeighborsClassifier(NEIGHBOURS),
        "bayes": lambda: naive_bayes.GaussianNB(var_smoothing=VARIANCE_FLOOR),
        "tree": lambda: tree.DecisionTreeClassifier(max_leaf_nodes=64, min_impurity_decrease=0.001, **shared),
        # No least leaf size: a random cut that falls among outliers would end the tree there.
        "forest": lambda: ensemble.ExtraTreesClassifier(31, max_leaf_nodes=96, max_features=0.6, **shared),
        "svm": lambda: svm.SVC(C=15, **shared),
        "qda": lambda: discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=VARIANCE_FLOOR),
        "mlp": lambda: neural_network.MLPClassifier((24,), solver="lbfgs", alpha=1, max_iter=80, random_state=seed),
        "linear": lambda: linear_model.LogisticRegression(max_iter=100, tol=1e-3, **shared),
    }[kind]()
