PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench generated

demo: .venv/installed
	$(BIN)/ascendsim run examples/add.asc

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

# The files that are rendered from the instruction table.
generated: .venv/installed
	$(BIN)/python -m ascendsim.asc.stubs
	$(BIN)/python -m ascendsim.headers.coverage > docs/coverage.md
	$(BIN)/python -m ascendsim.findings.catalog > docs/reference/finding-identifiers.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
