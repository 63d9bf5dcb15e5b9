PYTHON ?= python3
# How many test files run at once. `make test WORKERS=0` runs them one after another.
WORKERS ?= auto
BIN := .venv/bin

.PHONY: demo test test-unit lint alerts e2e smoke bench release test-release install

demo: install
	$(BIN)/gangkeeper sandbox

# The tests start hundreds of Python processes, and PYTHONDONTWRITEBYTECODE would make each one compile the source.
test: install
	$(BIN)/python -m compileall -q webhook
	$(BIN)/pytest --numprocesses=$(WORKERS)

test-unit: install
	$(BIN)/pytest -m 'not cluster'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

alerts: install
	$(BIN)/pytest tests/alerts

e2e: install
	$(BIN)/python -m compileall -q webhook
	$(BIN)/pytest tests/e2e --numprocesses=$(WORKERS)

# It needs SMOKE_KUBECONFIG and SMOKE_LOAD: see docs/smoke.md.
smoke: install
	$(BIN)/pytest tests/smoke --verbose --capture=no --tb=short

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

# It needs REGISTRY: see docs/releasing.md.
release: install
	$(BIN)/python -m release

# It needs an image builder and a registry's program: see docs/releasing.md.
test-release: install
	$(BIN)/pytest tests/publishing --verbose --capture=no --tb=short

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
