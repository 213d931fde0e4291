#!/bin/sh
# Python is a child of this shell, not its replacement, as in most launch scripts.
echo "starting"
"${PYTHON:-python3}" "$(dirname "$0")/torch_train.py" "$@"
status=$?
echo "finished"
exit "$status"
