PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
READY := .venv/.installed
# The tests mostly wait for real control planes, so more workers than cores pay off.
PYTEST := $(BIN)/pytest -n 6 --dist loadfile --no-loadscope-reorder
# The slow tests use more CPU. On two cores, six workers are no faster than four, and make requests time out.
SLOW_PYTEST := $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-full test-rest test-unit test-kind lint alerts page generate tables bench differential why-differential what-if-differential shrink-differential model fuzz lock release site

run: $(READY)
	$(BIN)/schedop sandbox

test: $(READY)
	$(PYTEST) -m "not full"

test-full: $(READY)
	$(SLOW_PYTEST)

# What test-full runs beyond test.
test-rest: $(READY)
	$(SLOW_PYTEST) -m full

test-unit: $(READY)
	$(BIN)/pytest -q -n 2 -m "not full" tests/unit

test-kind: $(READY)
	$(BIN)/pytest e2e --cluster kind

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m tools.complexity
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs promtool on the PATH.
alerts: $(READY)
	$(BIN)/pytest -q tests/binaries/check_alerts.py

# Needs chromium on the PATH.
page: $(READY)
	$(BIN)/pytest -q tests/binaries/check_page.py

generate: $(READY)
	$(BIN)/python -m tools.generate

# Writes a release's files into dist/. Needs TAG and IMAGE, which is the image's repository.
release: $(READY)
	$(BIN)/python -m tools.release $(TAG) $(IMAGE) dist

# Builds the manual into site/, and fails on a broken link.
site: $(READY)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

tables: $(READY)
	$(BIN)/python -m tools.tables_from_binaries

bench: $(READY)
	$(BIN)/python -m benchmarks.offline
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.safety
	$(BIN)/python -m benchmarks.proof
	$(BIN)/python -m benchmarks.guard
	$(BIN)/python -m benchmarks.webhook
	$(BIN)/python -m benchmarks.why
	$(BIN)/python -m benchmarks.what_if
	$(BIN)/python -m benchmarks.simulation $(if $(TRACE),--trace $(TRACE))
	$(BIN)/python -m benchmarks.savings $(if $(AUTOSCALER),--autoscaler $(AUTOSCALER)) $(if $(UNTIDY),--untidy $(UNTIDY))

differential: $(READY)
	$(BIN)/python -m tests.binaries.differential --cases 20000

why-differential: $(READY)
	$(BIN)/python -m tests.cluster.why_differential 29 1000 1250
	$(BIN)/python -m tests.cluster.why_differential 34 2000 2250

what-if-differential: $(READY)
	$(BIN)/python -m tests.cluster.what_if_differential 100 300

shrink-differential: $(READY)
	$(BIN)/python -m tests.cluster.shrink_differential 100 150

model: $(READY)
	$(BIN)/python -m tests.unit.controller.model 3000

fuzz: $(READY)
	$(UV) run --with atheris python -m tools.fuzz -max_total_time=300

lock: $(UV)
	$(UV) lock

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.13,<0.14'

$(READY): $(UV) pyproject.toml uv.lock
	$(UV) sync --locked --python $(PYTHON)
	touch $@
