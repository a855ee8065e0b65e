PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo docs test test-fast lint wheel-check

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	$(BIN)/pip install --no-deps llama-index-vector-stores-milvus # it asks for pymilvus 2, and works with 3
	touch $@

demo: .venv/installed
	$(BIN)/clipcut demo

docs: .venv/installed
	$(BIN)/python docs/write_cli.py > docs/cli.md
	$(BIN)/python docs/write_api.py > docs/api.md

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --durations 20

test-fast: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check --no-cache .
	$(BIN)/ruff format --no-cache --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python benchmarks/run.py $(PARTS)

wheel-check: .venv/installed
	bash .ci/check-wheel
