PYTHON ?= python3
BIN := .venv/bin
TEST_MODELS := .cache/test-models
# Python sources are installed in place. Only these need a rebuild.
BUILD_INPUTS := pyproject.toml constraints.txt $(shell find native proto -type f)

.PHONY: install demo test test-models lint bench wheel clean

install: .venv/installed-demo

demo: install
	$(BIN)/veilface demo $(if $(PHOTOS),--photos "$$PHOTOS")

test: .venv/installed-test test-models
	$(BIN)/pytest $(PYTEST_ARGS)

test-models: .venv/installed-test
	$(BIN)/python -m tests.support.build_models $(TEST_MODELS)

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: install
	$(BIN)/veilface bench search $(if $(PHOTOS),--photos "$$PHOTOS")

wheel: $(BIN)/pip
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

clean:
	rm -rf .venv .cache dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Veilface needs Python 3.11 or newer. Name one: make PYTHON=python3.12 ..."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed-%: $(BUILD_INPUTS) | $(BIN)/pip
	@echo "Installing Veilface and its dependencies in .venv, which takes a minute or two."
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@
