#!/usr/bin/env bash
# Usage: demo.sh GPUTOP_BINARY STREAMS_BINARY [SECONDS]
# Watches examples/streams on the GPU or, where there is none, replays a recording.
set -euo pipefail
shopt -s nullglob

checkout=$(cd "$(dirname "$0")/.." && pwd -P)
# shellcheck source=scripts/deps/install.sh
source "$checkout/scripts/deps/install.sh"

have_gpu() {
    [[ $(nvidia-smi -L 2>/dev/null) == *'GPU '[0-9]* ]]
}

# Prints the newest CUDA that the driver supports, as "MAJOR MINOR".
driver_cuda_version() {
    nvidia-smi | sed -nE 's/.*CUDA[A-Za-z ]* Version *: *([0-9]+)\.([0-9]+).*/\1 \2/p'
}

# find_cupti MAJOR: prints the path of a toolkit's or a wheel's CUPTI for that major version.
find_cupti() {
    local name=libcupti.so.$1 dir site_dirs=("$deps/cuda" "$deps/cupti-$1")
    mapfile -t -O 2 site_dirs < <(python3 -c 'import sys; print(*sys.path, sep="\n")' 2>/dev/null)
    for dir in {"${CUDA_HOME:-/usr/local/cuda}",/usr/local/cuda*}/{,extras/CUPTI/}lib64 \
        "${site_dirs[@]/%//nvidia/cu$1/lib}" "${site_dirs[@]/%//nvidia/cuda_cupti/lib}"; do
        if [[ -e $dir/$name ]]; then
            echo "$dir/$name"
            return
        fi
    done
    "$checkout/scripts/find-library.sh" "$name" 2>/dev/null
}

# A CUPTI may be older than the driver, but not newer.
install_cupti() {
    local major=$1 minor=$2 wheel=nvidia-cuda-cupti==13.0.85
    ((major == 13)) || wheel="nvidia-cuda-cupti-cu12<12.$((minor + 1))"
    say "no CUPTI for this driver, so installing it with pip into .deps/: $wheel"
    lock_deps
    pip_install --no-deps --upgrade --target "$deps/cupti-$major" "$wheel"
}

choose_cupti() {
    local major minor
    read -r major minor < <(driver_cuda_version) ||
        die "nvidia-smi shows no CUDA version; set GPUTOP_CUPTI to the path of a libcupti.so"
    ((major * 100 + minor >= 1201)) ||
        die "this driver supports CUDA $major.$minor; gputop needs one for CUDA 12.1 or later"
    ((major <= 13)) || major=13
    find_cupti "$major" && return
    install_cupti "$major" "$minor"
    find_cupti "$major" || die "NVIDIA's wheel left no libcupti.so.$major in $deps"
}

(($# == 2 || $# == 3)) || die "usage: $0 GPUTOP_BINARY STREAMS_BINARY [SECONDS]"
gputop=$1
recording=$checkout/examples/training.gputop

if have_gpu; then
    [[ -n ${GPUTOP_CUPTI:-} ]] || GPUTOP_CUPTI=$(choose_cupti)
    export GPUTOP_CUPTI
    exec "$gputop" -- "${@:2}"
elif [[ -t 0 && -t 1 ]]; then
    say "no GPU here, so this is a replay of a recorded training job"
    exec "$gputop" view --replay "$recording"
else
    say "no GPU and no terminal here, so this is the report of a recorded training job"
    exec "$gputop" report "$recording"
fi
