#!/bin/sh
# A model is standard ONNX. device.py runs it without edgefs.
set -eu
here=$(dirname "$0")

python "$here/simulate.py"
edgefs select --input fruit.csv --label grade --out model
python "$here/device.py" model/model.onnx
