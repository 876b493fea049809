#!/usr/bin/env bash
# Install the kit into an arm64 Debian root, run the real daemon there on an emulated Cortex-A53,
# and compare its verdicts with this machine's. Usage: test_arm.sh FOLDER_OF_PYTHON_AND_ORELIGHT
set -euo pipefail
bin=$(realpath "$1")
deploy=$(dirname "$(realpath "$0")")

for tool in mmdebstrap qemu-aarch64-static; do
    command -v "$tool" >/dev/null || {
        echo "error: this needs $tool. On Debian: apt install mmdebstrap qemu-user-static" >&2
        exit 1
    }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

echo "== an arm64 root with Python, and no compiler, pip or ensurepip"
mmdebstrap --quiet --variant=extract --mode=chrootless --architectures=arm64 \
    --include=python3-minimal,libpython3-stdlib,libstdc++6 bookworm "$root"

# onnxruntime crashes if /proc/cpuinfo describes the host. qemu looks in the root first.
mkdir -p "$root/proc"
cat >"$root/proc/cpuinfo" <<'CPU'
processor	: 0
Features	: fp asimd evtstrm crc32 cpuid
CPU implementer	: 0x41
CPU architecture: 8
CPU variant	: 0x0
CPU part	: 0xd03
CPU revision	: 4

CPU

# Python takes this script for itself, so its children are emulated too, without binfmt_misc.
mv "$root/usr/bin/python3.11" "$root/usr/bin/python-arm64"
cat >"$root/usr/bin/python3.11" <<PYTHON
#!/bin/sh
exec "$(command -v qemu-aarch64-static)" -cpu cortex-a53 -L "$root" -0 "\$0" "$root/usr/bin/python-arm64" "\$@"
PYTHON
chmod +x "$root/usr/bin/python3.11"

echo "== the kit, installed twice"
tar -xf "$("$bin/python" "$deploy/build_kit.py" --arch aarch64 --output "$work")" -C "$work"
for _ in 1 2; do
    "$root/usr/bin/python3" "$work"/orelight-*/install.py --prefix "$root"
done

echo "== the self-test (emulated timings say nothing about a real board)"
"$root/usr/local/bin/orelight" selftest

echo "== the installed daemon beside this machine's"
"$bin/python" "$deploy/same_verdicts.py" "$root/usr/local/bin/orelightd"
