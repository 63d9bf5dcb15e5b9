PYTHON ?= python3
# How many test files run at once. `make test WORKERS=0` runs them one after another.
WORKERS ?= auto
BIN := .venv/bin

.PHONY: demo test test-unit lint e2e bench install

demo: install
	$(BIN)/gangkeeper sandbox

test: install
	$(BIN)/pytest --numprocesses=$(WORKERS)

test-unit: install
	$(BIN)/pytest -m 'not cluster'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: install
	$(BIN)/pytest tests/e2e

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
