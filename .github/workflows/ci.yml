name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11" }
          - { os: ubuntu-latest, python: "3.13" }
          - { os: windows-latest, python: "3.12" }
          - { os: macos-latest, python: "3.12" } # Apple silicon
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - run: sudo apt-get update && sudo apt-get install -y poppler-utils
        if: runner.os == 'Linux'
      - run: bash .ci/run
        shell: bash
      - run: python run.py pytest -m slow

  serving:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python run.py vreid export --zoo
      - run: docker compose up --detach
      - name: Wait for the models to load
        run: >
          curl --fail --silent --show-error --retry 60 --retry-delay 3 --retry-all-errors
          http://127.0.0.1:8501/v1/models/default/metadata
      - run: python run.py pytest tests/serving/test_client.py
        env:
          VREID_SERVING: 127.0.0.1
      - run: docker compose logs
        if: failure()
