PYTHON ?= python3
VENV := .venv

.PHONY: run test test-slow lint setup

run: setup
	$(VENV)/bin/python -m study.launch quick

test: setup
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slow: setup
	$(VENV)/bin/python -m pytest -m slow

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

setup: $(VENV)/compiled

$(VENV)/compiled: $(VENV)/installed
	$(VENV)/bin/python -m trainables.runtime
	touch $@

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
