PYTHON ?= python3
BIN := .venv/bin
# Only what gets imported is compiled to bytecode. The tests start Trimtab dozens of times, so it must be kept.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL = $(BIN)/pip install --no-compile --disable-pip-version-check
PYTEST := $(BIN)/pytest --quiet --dist loadgroup --no-loadscope-reorder
OPCUA_SERVER := tests/connectors/opcua_server
OIDC_PROVIDER := tests/support/oidc_provider
NPM_INSTALL := npm install --no-package-lock --no-audit --no-fund --loglevel error

.PHONY: install demo demo-opcua test quick lint lint-js opcua-server oidc-provider faults pin-names pin-stored

install: .venv/.compiled

# An editable install copies the migrations, so a new one needs another install.
.venv/.installed: pyproject.toml constraints.txt $(wildcard migrations/*.py migrations/versions/*.py)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Trimtab needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

.venv/.compiled: .venv/.installed $(shell grep -rl --include '*.py' '^@compiled' models)
	@echo 'Compiling the numerical loops, which takes half a minute, once'
	@$(BIN)/python -m trimtab_service.worker.warm_up
	@touch $@

demo: install
	$(BIN)/trimtab demo

demo-opcua: install
	$(BIN)/trimtab demo-opcua

# Three processes keep two cores busy, because many tests wait for a server.
test: install
	$(PYTEST) --numprocesses 3

# No server, no public data and nothing in tests/slow.txt.
quick: install
	TRIMTAB_QUICK=1 TRIMTAB_DATA= $(PYTEST) --numprocesses 2 -rfE

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These three need Node.js 20.19 or later.
lint-js: node_modules
	npx eslint .

opcua-server: $(OPCUA_SERVER)/node_modules

oidc-provider: $(OIDC_PROVIDER)/node_modules

node_modules $(OPCUA_SERVER)/node_modules $(OIDC_PROVIDER)/node_modules: %node_modules: %package.json
	cd $(@D) && $(NPM_INSTALL)
	@touch $@

faults: install
	FAULT_ROUNDS=5 $(BIN)/pytest --capture no tests/faults
	LIFE_COUNT=$${LIVES:-50} LIFE_DAYS=$${DAYS:-30} $(BIN)/pytest --quiet --numprocesses 2 tests/life

# At a release: from then on, the tests hold every later change to its routes, flags, keys, metrics and Python names.
pin-names: install
	$(BIN)/python -m tests.released.golden

# At a release that stores something new: make pin-stored NAME=format-3. It needs PostgreSQL.
pin-stored: install
	$(BIN)/python -m tests.stored.make_situations $(NAME)
	$(BIN)/python -m tests.stored.make $(NAME)
	$(BIN)/python -m tests.stored.make_exports $(NAME)
