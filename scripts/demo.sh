#!/usr/bin/env bash
# Makes .venv and runs demo.py, which compares the features, the graph and both. It needs no data from the network.
set -euo pipefail
source "$(dirname "$0")/environment.sh" ""

python scripts/demo.py "$@"
