#!/usr/bin/env bash
# Usage: check-dist.sh TARBALL
# Unpacks the tarball elsewhere, and checks that it runs there and leans on nothing but glibc.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd -P)
# shellcheck source=scripts/elf.sh
source "$checkout/scripts/elf.sh"

fail() {
    echo "check-dist: $*" >&2
    exit 1
}

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
tar --extract --file "$1" --directory "$scratch"
moved=$scratch/moved
mv "$scratch/gputop" "$moved"
cd "$scratch"

for file in "$moved"/bin/* "$moved"/lib/gputop/*; do
    libraries=$(bundleable_libraries "$file")
    while read -r soname path; do
        [[ -z $soname || $path == "$moved"/* ]] || fail "${file##*/} takes $soname from $path"
    done <<<"$libraries"
    if grep -qF "$checkout/" "$file"; then
        fail "${file##*/} names the folder it was built in"
    fi
done
[[ -z $(bundleable_libraries "$moved/lib/gputop/libgputop.so") ]] ||
    fail "the collector links more than libc"

gputop() {
    env -i PATH=/usr/bin:/bin HOME="$scratch" TMPDIR="$scratch" "$moved/bin/gputop" "$@"
}

gputop --version
gputop report "$checkout/examples/training.gputop" >/dev/null
status=0
gputop record -- sh -c 'exit 7' || status=$?
((status == 7)) || fail "a job that exits with 7 gave $status"
echo "check-dist: the moved folder works"
