PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lowest

demo: $(VENV)/.reader
	$(BIN)/hilum read src/hilum/sample/synthetic-chest.dcm --out demo --format png,html
	@echo "The report is $(CURDIR)/demo/report.html"

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lowest: $(VENV)/.dev
	UV=$(abspath $(BIN)/uv) PYTHON=$(abspath $(BIN)/python) .ci/lowest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.reader: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@
