PYTHON ?= python3
READY := .venv/.ready
NODE_READY := tests/node/node_modules/.ready
SPREAD := -n auto --dist worksteal

# Most tests need sh, signals or Unix modes, so Windows runs those that are chosen for it.
WINDOWS_TESTS := $(SPREAD) -m 'not proof' @tests/windows/chosen.txt
ifeq ($(OS),Windows_NT)
BIN := .venv/Scripts
TESTS := $(WINDOWS_TESTS)
else
BIN := .venv/bin
TESTS := $(SPREAD) -m 'not proof'
endif

# Tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-proofs test-clients test-windows test-distribution builds-to-test lint check format bench docs screenshots packages binary

demo: $(READY)
	$(BIN)/writegate demo

test: $(READY) $(NODE_READY)
	$(BIN)/pytest $(TESTS)

# Seeded properties, and faults at every step.
test-proofs: $(READY) $(NODE_READY)
	$(BIN)/pytest $(SPREAD) -m proof

# Real agents from npm, each in a network that has only loopback. Linux only.
test-clients: $(READY)
	$(BIN)/python -m tests.real_clients.cache
	$(BIN)/pytest -n auto --dist loadgroup tests/real_clients

# Windows' Python, under Wine.
test-windows: $(READY)
	$(BIN)/python -m tests.windows.wine $(WINDOWS_TESTS)

test-distribution: builds-to-test
	$(BIN)/pytest $(SPREAD) tests/distribution

# The executable that is only tested need not be small.
builds-to-test: export PYINSTALLER_ZLIB_COMPRESSION_LEVEL = 0
builds-to-test: packages binary

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

check: test lint

bench: $(READY) $(NODE_READY)
	$(BIN)/python -m tests.bench $(ROWS)

# The parts of docs/reference/ that come from the source.
docs: $(READY)
	$(BIN)/python -m tests.docs

screenshots: $(READY)
	$(BIN)/python -m tests.screenshots

packages: $(READY)
	$(BIN)/uv build --quiet --python .venv

binary: $(READY)
	$(BIN)/pyinstaller --clean --noconfirm --log-level WARN .ci/binary/writegate.spec

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# A second Python must not be laid over an environment that another one made.
$(READY): pyproject.toml .ci/constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv --constraints .ci/constraints.txt \
		--editable '.[dev]'
	touch $@

# Without npm, the tests that need it skip and say why.
$(NODE_READY): tests/node/package.json
	if command -v npm >/dev/null; then \
		cd tests/node && npm install --no-package-lock --no-audit --no-fund && touch node_modules/.ready; \
	fi
