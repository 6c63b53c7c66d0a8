"""SwarmSelector in a scikit-learn pipeline. Inside the pipeline, it never sees the rows that it is scored on."""

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edgefs import SwarmSelector

print("Simulated 600 rows of 40 features. The class depends on x3 and x17 together, and on neither alone.")
X = np.random.default_rng(0).normal(size=(600, 40))
y = X[:, 3] * X[:, 17] > 0

everything = make_pipeline(StandardScaler(), KNeighborsClassifier())
selected = make_pipeline(SwarmSelector(random_state=0), StandardScaler(), KNeighborsClassifier())

print(f"Accuracy with all features: {cross_val_score(everything, X, y).mean():.2f}")
print(f"Accuracy with selection: {cross_val_score(selected, X, y).mean():.2f}")
print("Kept:", *selected.fit(X, y)[0].get_feature_names_out())
