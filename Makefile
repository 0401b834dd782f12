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

# An editable install starts slower, so what is timed is an ordinary one, made afresh.
bench: $(VENV)/dev $(VENV)/bench
	rm -rf build
	$(VENV)/bench/bin/pip install --quiet --no-deps --force-reinstall .
	BENCH_PATH="$(abspath $(VENV))/bench/bin" $(BIN)/python -m bench $(ARGS)

stress: $(VENV)/dev
	$(BIN)/python -m stress $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(VENV)/bench: pyproject.toml
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet . honcho
	touch $@

# Without npm, the tests that need it skip.
tests/node_modules/.installed: tests/package.json
	if command -v npm >/dev/null; then \
		cd tests && npm install --no-package-lock --no-audit --no-fund && touch node_modules/.installed; \
	fi
