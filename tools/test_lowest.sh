#!/usr/bin/env bash
# On the lowest version that pyproject.toml allows of each dependency, the base install must run
# the demo, and the ground extra must train. Use Python 3.11: later ones lack wheels that old.
set -euo pipefail
python=${1:-python3}
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
"$python" -m venv venv
PATH=$work/venv/bin:$PATH
pip install -q --disable-pip-version-check uv

# uv chooses the versions, and pip installs them.
install() {
    uv pip compile -q --resolution lowest-direct "$@" "$checkout/pyproject.toml" >lowest.txt
    pip install -q --disable-pip-version-check --no-compile -r lowest.txt "$checkout"
}

install
orelight demo | tail -n 4

install --extra ground
orelight simulate library.npz --instrument avantes --specimens 3 --shots 2
orelight train library.npz -o model.orelight --report report.html
orelight classify model.orelight library.npz | tail -n 4
