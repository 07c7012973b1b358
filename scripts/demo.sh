#!/usr/bin/env bash
# Do mentions, couples or both predict Love Island's finalists best? The data ships with the package.
set -euo pipefail
source "$(dirname "$0")/environment.sh" ""

graphssl benchmark --models features,mlp,deepwalk,planetoid_t,gcn --data love_island --seeds 10 --out runs/demo "$@"
