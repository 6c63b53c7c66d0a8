import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from edgefs.scoring import Problem, make_scorer

X, y = make_classification(900, 50, n_informative=8, n_redundant=20, n_classes=3, weights=[0.6, 0.3], random_state=0)
X = minmax_scale(X)
FOLDS = list(StratifiedKFold(3).split(X, y))
MASKS = np.random.default_rng(0).random((6, 50)) < np.linspace(0.1, 1, 6)[:, None]


@pytest.mark.parametrize(
    ("model", "peer", "tolerance"),
    [
        ("knn", KNeighborsClassifier(5), 0.003),
        ("bayes", GaussianNB(), 0.002),
        ("tree", DecisionTreeClassifier(random_state=0), 0.04),
        (LinearSVC(), LinearSVC(), 0.002),
    ],
)
def test_published_loss_is_the_error_rate_that_sklearn_finds(model, peer, tolerance):
    expected = [np.mean(cross_val_predict(peer, X[:, mask], y, cv=FOLDS) != y) for mask in MASKS]
    scorer = make_scorer(Problem.of(X, y, FOLDS, published=True), model)
    assert scorer(MASKS) == pytest.approx(expected, abs=tolerance)


def test_a_classifiers_refined_loss_is_its_class_balanced_brier_loss():
    beliefs = cross_val_predict(GaussianNB(), X, y, cv=FOLDS, method="predict_proba")
    losses = ((beliefs - np.eye(3)[y]) ** 2).sum(axis=1) / 2
    scorer = make_scorer(Problem.of(X, y, FOLDS, published=False), GaussianNB())
    assert scorer(MASKS[-1:])[0] == pytest.approx(np.mean([losses[y == c].mean() for c in range(3)]), abs=1e-4)
