#!/usr/bin/env bash
# Lint, types, the manual and tests. Arguments go to pytest.
set -euo pipefail
if [ -n "${GRAPHSSL_DATA:-}" ]; then
    GRAPHSSL_DATA="$(cd "$GRAPHSSL_DATA" && pwd)" # Tests run in folders of their own.
fi
source "$(dirname "$0")/environment.sh" "[dev]"

ruff check .
ruff format --check .
mypy
lint-imports --no-cache
mkdocs build --strict
pytest --numprocesses 2 --dist worksteal "$@"
