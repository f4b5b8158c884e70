# Builds the wheels and sdists, and keeps them with the run. Nothing is published.
name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: wheels-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    name: Build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: |
          python -m pip install uv
          uv build --out-dir dist .
          uv build --out-dir dist bridge
      - uses: actions/upload-artifact@v6
        with:
          name: distributions
          path: dist/sparring*
          if-no-files-found: error

  install:
    name: Install on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      PIP_NO_CACHE_DIR: "1" # torch for Linux is too large to keep twice on a runner's disk
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # pip clones this checkout by a git URL
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python bootstrap.py test --numprocesses=0 tests/installs/test_installs.py
