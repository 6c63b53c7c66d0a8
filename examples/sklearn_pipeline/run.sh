#!/bin/sh
set -eu
here=$(dirname "$0")

python "$here/pipeline.py"
