name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - run: .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
        python: ["3.13", "3.15"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: ${{ matrix.python }}
          activate-environment: true
      - run: uv pip install --editable . --group quick duckdb polars pyarrow
      - run: python -m pytest -n 2 tests/test_systems.py tests/test_other_frontends.py
      - run: >-
          python tests/stories/run_cases.py tests/stories/cases/editing.yaml tests/stories/cases/mutation.yaml
          tests/stories/cases/restart.yaml tests/stories/cases/outside.yaml
