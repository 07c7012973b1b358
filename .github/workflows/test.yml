name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: setup.cfg
      # GRAPHSSL_DATA is not set, so the tests on the real graphs are skipped.
      - run: GRAPHSSL_TEST_LONG=1 scripts/test.sh -q
