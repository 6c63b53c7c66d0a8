"""The script that an engineer would write without edgefs: pandas, TSFEL, forward selection and skl2onnx.

    python -m benchmarks._usual_script learn READINGS.csv FRAME_ROWS MODEL.onnx
    python -m benchmarks._usual_script score READINGS.csv FRAME_ROWS MODEL.onnx

TSFEL computes only the statistics that edgefs also has, and not its whole, much slower, catalogue.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tsfel
from skl2onnx import to_onnx
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

STATISTICS = {
    "Mean", "Min", "Max", "Peak to peak distance", "Standard deviation", "Root mean square", "Slope",
    "Mean absolute diff", "Skewness", "Kurtosis", "Zero crossing rate", "Spectral centroid",
}  # fmt: skip


def labelled_frames(path, rows):
    table = pd.read_csv(path).drop(columns="time")
    labels = table.pop("state").to_numpy()
    starts = [at for at in range(0, len(table) - rows + 1, rows // 2) if labels[at] == labels[at + rows - 1]]
    config = {
        domain: {name: entry for name, entry in entries.items() if name in STATISTICS}
        for domain, entries in tsfel.get_features_by_domain().items()
    }
    frames = [table.iloc[at : at + rows] for at in starts]
    return tsfel.time_series_features_extractor(config, frames, fs=10, verbose=0, n_jobs=None), labels[starts]


def learn(path, rows, model):
    X, y = labelled_frames(path, rows)
    forward = SequentialFeatureSelector(KNeighborsClassifier(5), tol=0.002, cv=3, scoring="balanced_accuracy")
    kept = X.loc[:, forward.fit(StandardScaler().fit_transform(X), y).get_support()].astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(5)).fit(kept.to_numpy(), y)
    model.write_bytes(to_onnx(pipeline, kept.to_numpy()[:1], options={"zipmap": False}).SerializeToString())
    model.with_suffix(".json").write_text(json.dumps(list(kept.columns)))


def score(path, rows, model):
    import onnxruntime

    X, y = labelled_frames(path, rows)
    kept = json.loads(model.with_suffix(".json").read_text())
    labels = onnxruntime.InferenceSession(model).run(None, {"X": X[kept].to_numpy(np.float32)})[0]
    print(balanced_accuracy_score(y, labels), len(kept))


if __name__ == "__main__":
    {"learn": learn, "score": score}[sys.argv[1]](sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
