#!/bin/sh
# Trains ResNet-50 on random data. Needs PyTorch and torchvision; see --help for the options.
set -eu
python3 "$(dirname "$0")/train.py" "$@"
