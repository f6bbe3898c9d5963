# Every target sets up .venv by itself. It needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# A folder's time changes when a file is added to it, and the link tree must then be made again.
SOURCE_FOLDERS := $(shell find app flows schemas sources transforms warehouse -type d -not -name __pycache__)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
EDITABLE := --config-settings editable_mode=strict --editable
# An editable install has no bytecode, and Python may be told not to write any.
COMPILE := $(BIN)/python -m compileall -q build

.PHONY: demo test test-quick lint docs benchmark

demo: .venv/linked
	$(BIN)/rankhouse demo

test: .venv/dev .venv/oldest-duckdb
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests that run no ingest and start no server.
test-quick: .venv/dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/unit

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/linked
	$(BIN)/python docs/generate.py

benchmark: .venv/dev
	$(BIN)/python benchmarks/run.py

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rankhouse needs Python 3.11 or later; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/linked: .venv/pyvenv.cfg pyproject.toml $(SOURCE_FOLDERS)
	$(INSTALL) $(EDITABLE) .
	@$(COMPILE)
	@touch $@

.venv/dev: .venv/pyvenv.cfg pyproject.toml $(SOURCE_FOLDERS)
	$(INSTALL) $(EDITABLE) '.[dev]'
	@$(COMPILE)
	@touch .venv/linked $@

# The oldest client that must be able to open the catalog.
.venv/oldest-duckdb: .venv/pyvenv.cfg
	PIP_CONSTRAINT= $(INSTALL) --no-deps --target $@ 'duckdb==1.4.2'
