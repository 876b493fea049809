#!/usr/bin/env bash
# Away from the checkout, from a built wheel and from a git URL alike: the base install must run
# the demo, and the ground extra must train.
set -euo pipefail
python=${1:-python3}
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

check() {
    local name=$1 url=$2 bin=$work/$1/bin
    echo "== from a $name"
    "$bin/pip" install -q "orelight @ $url"
    "$bin/python" -c 'import importlib.util as u; assert not u.find_spec("sklearn")'
    "$bin/orelight" demo | tail -n 4
    "$bin/orelight" hil minerals --link avaspec --limit 1
    "$bin/orelight" simulate "$name.npz" --instrument avantes --specimens 2 --shots 2
    "$bin/pip" install -q --no-compile "orelight[ground] @ $url"
    "$bin/orelight" train "$name.npz" -o "$name.orelight"
    "$bin/orelight" classify "$name.orelight" "$name.npz"
}

"$python" -m venv wheel
wheel/bin/pip wheel -q --no-deps --wheel-dir built "$checkout"
check wheel "file://$(echo "$work"/built/*.whl)"

# A scratch repository of the files as they are now, so that both checks see the same code.
git init -q --bare orelight.git
scratch=(git --git-dir "$work/orelight.git" --work-tree "$checkout" -C "$checkout")
"${scratch[@]}" add --all
"${scratch[@]}" -c user.name=test -c user.email=test@localhost commit -q --no-gpg-sign -m "Test"
"$python" -m venv repository
check repository "git+file://localhost$work/orelight.git"
