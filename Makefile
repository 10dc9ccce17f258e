PYTHON ?= python3
BIN := .venv/bin
FUZZ_SECONDS ?= 600
COMPILERS ?= g++-11 clang++
TEST_MODELS := .cache/test-models
GENERATOR := .cache/client-generator
# Python sources are installed in place. Only these need a rebuild.
BUILD_INPUTS := pyproject.toml constraints.txt $(shell find native proto -type f)
# The tests start many processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install install-test up demo test test-caches test-compilers test-models test-native accuracy compose-test faults soak fuzz loadtest hardware lint bench wheel clean

install: .venv/installed-run

install-test: .venv/installed-test $(GENERATOR)/installed

up: install
	@if [ -z "$$VEILFACE_MODEL_DIR" ]; then \
		$(BIN)/veilface models pull "$${MODEL:-sface}" && exit; \
		[ -z "$$MODEL" ] || exit 2; \
		echo "Going on without sface."; \
	fi; \
	$(BIN)/veilface models pull liveness || echo "Going on without the liveness model."
	$(BIN)/veilface up

demo: install
	$(BIN)/veilface demo $(if $(MODEL),--model "$$MODEL") $(if $(PHOTOS),--photos "$$PHOTOS")

test: install-test test-models
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

test-models: .venv/installed-test
	$(BIN)/python -m tests.support.build_models $(TEST_MODELS)

# What the tests would otherwise compile as they go: Python's bytecode, and the cores' simulations. Needs Verilator.
test-caches: .venv/installed-test
	$(BIN)/pytest --collect-only -qq >.venv/collected || { cat .venv/collected; exit 1; }
	$(BIN)/python -c 'from hardware import cores; list(map(cores.Simulation, cores.ALL))'

# Needs CMake, GoogleTest, OpenSSL's headers and Valgrind. Valgrind gets the optimised code that ships.
test-native:
	cmake -S native -B .cache/sanitized --log-level=WARNING \
		-DCMAKE_CXX_FLAGS='-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined -fno-sanitize-recover=all'
	cmake --build .cache/sanitized --parallel 2 --target unit_tests -- --silent
	.cache/sanitized/tests/unit_tests --gtest_brief=1
	cmake -S native -B .cache/optimised --log-level=WARNING -DCMAKE_BUILD_TYPE=Release
	cmake --build .cache/optimised --parallel 2 --target constant_time -- --silent
	valgrind --quiet --error-exitcode=1 .cache/optimised/tests/constant_time
	for leak in lattice ckks; do \
		valgrind --quiet .cache/optimised/tests/constant_time $$leak 2>&1 | grep -q 'Conditional jump' || exit; \
	done

# The oldest GCC that builds Veilface, and Clang. Valgrind cannot read Clang's usual debugging information.
test-compilers: $(BIN)/pip
	set -e; for CXX in $(COMPILERS); do \
		export CXX; folder=.cache/compilers/$$CXX; \
		$(BIN)/pip wheel --quiet --no-deps --wheel-dir $$folder .; \
		cmake -S native -B $$folder --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-gdwarf-4; \
		cmake --build $$folder --parallel 2 -- --silent; \
		$$folder/tests/unit_tests --gtest_brief=1; \
		valgrind --quiet --error-exitcode=1 $$folder/tests/constant_time; \
	done

accuracy: .venv/installed-test test-models
	$(BIN)/pytest --thorough tests/accuracy $(PYTEST_ARGS)

compose-test: install-test test-models
	docker compose --project-name veilface-test --profile load --profile maintenance build
	$(BIN)/pytest --compose tests/compose

faults: .venv/installed-test
	$(BIN)/pytest --thorough tests/system/test_faults.py

soak: .venv/installed-test test-models
	$(BIN)/pytest --soak 20 tests/system/test_soak.py

fuzz: fuzz-envelope fuzz-frames

fuzz-%: .venv/installed-test
	@$(BIN)/python -c 'import atheris' 2>/dev/null || \
		{ echo "Fuzzing needs atheris, which installs only on x86-64 Linux with Python 3.11 to 3.13."; exit 1; }
	$(BIN)/python -m tests.fuzz.$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=.venv/fuzz- -verbosity=0 -print_final_stats=1

loadtest: .venv/installed-loadtest test-models
	$(BIN)/python -m loadtests.run --model-dir $(TEST_MODELS) $(if $(PHOTOS),--photos "$$PHOTOS") $(LOADTEST_ARGS)

hardware: .venv/installed-test test-models
	$(BIN)/python -m hardware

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

# In an environment of its own, since it needs an older httpx and Typer than Veilface does.
$(GENERATOR)/installed: | $(BIN)/pip
	$(PYTHON) -m venv --without-pip $(GENERATOR)
	$(BIN)/pip --python $(GENERATOR) install --quiet --disable-pip-version-check --no-compile openapi-python-client==0.29.1
	@touch $@

$(BIN)/pip:
	@$(PYTHON) deploy/prerequisites.py
	$(PYTHON) -m venv .venv

# Most of what the tests install is never imported.
.venv/installed-test: PIP_OPTIONS := --no-compile
.venv/installed-%: $(BUILD_INPUTS) | $(BIN)/pip
	@echo "Installing Veilface and its dependencies in .venv, which takes a minute or two."
	$(BIN)/pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) --constraint constraints.txt --editable '.$(patsubst %,[%],$(filter-out run,$*))'
	@touch $@
