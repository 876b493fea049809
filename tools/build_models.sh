#!/bin/sh
# Rebuild the shipped models from formulas alone: build_models.sh [FOLDER]. It needs 1.5 GB of disk.
set -eu
out=${1:-models/orelight/shipped}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Single shots in many laboratories teach the classes. Runs of shots calibrate the stopping rule.
build() {
    name=$1 instrument=$2 recipe=$3 specimens=$4 decoys=$5 runs=$6
    set -- --instrument "$instrument" --vary --dust 0 --misfires 0
    orelight simulate "$work/wide.npz" "$@" --specimens "$specimens" --shots 1 --decoys "$decoys"
    orelight simulate "$work/runs.npz" "$@" --specimens "$runs" --shots 6 --seed 1
    orelight train "$work/wide.npz" "$work/runs.npz" --recipe "$recipe" -o "$out/$name.orelight"
}

build minerals generic portable 640 8000 24
build minerals-uv echelle simulated 160 2000 10
