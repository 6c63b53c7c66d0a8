#!/bin/sh
# From a CSV file to an ONNX model. Of the simulated pump's eight sensors, two are enough.
set -eu
here=$(dirname "$0")

python "$here/simulate.py"
edgefs select --input history.csv --label state --out model
edgefs predict model --input later.csv >predictions.csv
head -n 5 predictions.csv
