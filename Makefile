# Every target sets up .venv first, if it must.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-all lint docs bench install

demo: $(READY)
	$(BIN)/reviewdesk demo demo

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

test-all: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[pretrained]'
	$(BIN)/pytest -n auto --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python docs/generate.py

bench: $(READY)
	$(BIN)/python benchmarks/night.py
	$(BIN)/python benchmarks/scoring.py --images 2000
	$(BIN)/python benchmarks/online.py
	$(BIN)/python benchmarks/gpu.py
	$(BIN)/python benchmarks/workers.py --images 5000
	$(BIN)/python benchmarks/certification.py --draws 0
	$(BIN)/python benchmarks/explain.py
	$(BIN)/python benchmarks/releases.py
	$(BIN)/python benchmarks/report.py
	$(BIN)/python benchmarks/desk.py

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)) and "reviewdesk needs Python 3.11 or 3.12: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
