PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs gpu

demo: $(VENV)/installed
	$(BIN)/sklas demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/installed-dev
	$(BIN)/sphinx-build -q -W docs docs/_build

gpu: $(VENV)/installed-dev
	$(BIN)/pytest -q -m gpu
	$(BIN)/python benchmarks/speed_networks.py eegnet conformer --device cuda --trials 2048

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@ $(VENV)/installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
