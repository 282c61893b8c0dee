# Each target does its own set-up; see docs/building.md.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(if $(MLIR_DIR)$(CONDA_PREFIX),,/usr/lib/llvm-22/bin:)$(PATH):/usr/lib/llvm-22/bin

SETUP := PYTHON=$(PYTHON) bash tools/setup/setup.sh
CXX_FILES = $(shell find compiler dialect python_bindings runtime tests tools \
              -name '*.h' -o -name '*.cpp' -o -name '*.c')

.PHONY: demo test sanitize fuzz bench wheel lint format docs clean

demo:
	@$(SETUP)
	python docs/examples/demo.py

test:
	@$(SETUP) test
	lit --succinct --verbose build/tests/lit
	build/bin/fractile-unit-tests --gtest_brief=1
	pytest -q -n auto

sanitize:
	@$(SETUP) test sanitize
	bash tools/setup/sanitize.sh

KERNELS ?= 2000
SEED ?= 1

fuzz:
	@$(SETUP) test
	FRACTILE_FUZZ_KERNELS=$(KERNELS) FRACTILE_FUZZ_SEED=$(SEED) \
	  pytest -q -n 2 tests/python/fuzz

bench:
	@$(SETUP) bench
	python tools/bench $(ARGS)

wheel:
	@$(SETUP) wheel
	rm -rf build/wheel
	pip wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=build -w build/wheel .
	auditwheel repair --strip -w dist build/wheel/*.whl
	python tools/setup/try_install.py dist/$$(ls -t dist | head -1)

lint:
	@$(SETUP) test lint
	clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	lint-imports --no-cache
	python tools/setup/tidy.py build

format:
	@$(SETUP) test lint
	clang-format -i $(CXX_FILES)
	ruff check --fix-only --quiet
	ruff format

docs:
	@$(SETUP)
	for dialect in build/dialect/*/*.md; do \
	  cp $$dialect docs/$$(basename $$dialect .md)-dialect.md; done

clean:
	rm -rf build .venv
