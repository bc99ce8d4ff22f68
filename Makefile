# Needs only Python 3.11 or later. Each target sets up .venv as far as it must.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: study test check-wheel lint benchmark constraints

# Options go in ARGS, as in: make study ARGS="--reps 20"
study: .venv/has-core
	$(BIN)/run-sim run curran2018 $(ARGS)

test: .venv/has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

check-wheel: .venv/has-test
	$(BIN)/pytest -m wheel

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-benchmark
	$(BIN)/python benchmarks/replication_cost.py
	$(BIN)/python benchmarks/scaling.py

# Pins the newest versions that work together.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable ".[test,lint,benchmark]"
	build/pins/bin/python -m pip list --format freeze --exclude mnlfa-sim --exclude pip \
		--exclude setuptools > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name it as in: make PYTHON=python3.11 study")'
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
