PYTHON ?= python3
BIN := .venv/bin
# Only what gets imported is compiled to bytecode. The tests start Trimtab dozens of times, so it must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint faults

install: .venv/.compiled

# An editable install copies the migrations, so a new one needs another install.
.venv/.installed: pyproject.toml constraints.txt $(wildcard migrations/*.py migrations/versions/*.py)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Trimtab needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

.venv/.compiled: .venv/.installed
	@echo 'Compiling the numerical loops, which takes half a minute, once'
	@$(BIN)/python -m trimtab_service.core.warm_up
	@touch $@

demo: install
	$(BIN)/trimtab demo

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: install
	FAULT_ROUNDS=5 $(BIN)/pytest --capture no tests/faults
