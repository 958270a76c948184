#!/usr/bin/env bash
# Runs the kernels' tests and the demo as 64-bit Arm code, under qemu-user, on Debian or Ubuntu.
# Arm's Python and wheels are unpacked into the folder that is given, and nothing is installed.
#   apt install qemu-user; bash tools/on_arm.sh /tmp/arm
set -euo pipefail
root=$(realpath -m "${1:?give a folder to work in}")
cd "$(dirname "$0")/.."

if [ ! -d "$root/site" ]; then
  mkdir -p "$root"/apt/{lists,archives}/partial
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State="$root/apt"
    -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends python3 libstdc++6
  for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
  version=$(readlink "$root/usr/bin/python3")
  python3 -m pip wheel --quiet --no-deps -w "$root/wheels" srt  # pure Python, but has no wheel
  python3 -m pip install --quiet --target "$root/site" --only-binary :all: -f "$root/wheels" \
    --python-version "${version#python}" --platform manylinux2014_aarch64 \
    --platform=manylinux_2_{27,28}_aarch64 . pytest hypothesis scipy
fi

# The demo starts Python again, and so must take this script for its interpreter.
cat >"$root/python" <<EOF
#!/bin/sh
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -0 "$root/python" -E PYTHONHOME="$root/usr" \\
  "$root/usr/bin/python3" "\$@"
EOF
chmod +x "$root/python"
export PYTHONPATH=$PWD:$root/site NUMBA_CACHE_DIR=$root/kernels
"$root/python" -m pytest -q tests/test_kernels.py -k "not cache and not compiling"
"$root/python" -m rtspk demo --speed 0
