#!/usr/bin/env bash
# Usage: find-library.sh FILE_NAME
# Prints the path of a shared library, the system's or one unpacked into .deps/, or fails.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd -P)
multiarch=usr/lib/$(uname -m)-linux-gnu

cached=$(PATH=$PATH:/sbin ldconfig -p | awk -v name="$1" '$1 == name && /64/ { print $NF }')
for path in "/$multiarch/$1" $cached "$checkout/.deps/root/$multiarch/$1"; do
    if [[ -e $path ]]; then
        echo "$path"
        exit
    fi
done
echo "gputop: cannot find $1" >&2
exit 1
