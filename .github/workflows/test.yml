name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  embedded:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}
      - run: python -m pip install --editable ".[dev]"
      - run: python -m pip install --no-deps llama-index-vector-stores-milvus
      - run: python -m pytest --numprocesses 2 --dist worksteal

  server:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      CLIPCUT_TEST_URI: http://127.0.0.1:19530
      CLIPCUT_TEST_ALL: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}
      - run: docker compose --file docker/compose.yaml up --detach milvus
      - run: make lint
      - name: Wait for Milvus
        timeout-minutes: 5
        run: until docker compose --file docker/compose.yaml exec -T milvus curl --fail localhost:9091/healthz; do sleep 5; done
      - run: make test
