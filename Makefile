PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint demo bench stress

test: $(VENV)/dev tests/node_modules/.installed
	$(BIN)/pytest -n 3 $(ARGS)

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

bench: $(VENV)/dev
	$(BIN)/python -m bench $(ARGS)

stress: $(VENV)/dev
	$(BIN)/python -m stress $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Without npm, the tests that need it skip.
tests/node_modules/.installed: tests/package.json
	if command -v npm >/dev/null; then \
		cd tests && npm install --no-package-lock --no-audit --no-fund && touch node_modules/.installed; \
	fi
