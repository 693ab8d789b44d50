#!/bin/sh
# Installs the last commit into empty environments, from a git URL and from a wheel, and runs the
# demo with each from a folder outside the checkout.
set -eu
python=${1:-python3}
source="git+file://$(git rev-parse --show-toplevel)@$(git rev-parse HEAD)"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# The two builds share their dependencies' objects.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$scratch/target}" TMPDIR="$scratch"

"$python" -m venv from-git
from-git/bin/pip install --quiet "$source"
from-git/bin/packfed demo

from-git/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$source"
"$python" -m venv from-wheel
from-wheel/bin/pip install --quiet wheels/packfed-*.whl
from-wheel/bin/packfed demo
