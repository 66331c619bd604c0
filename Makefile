PYTHON ?= python3
ARGS ?=
VENV ?= .venv

.PHONY: run test lint benchmarks clean

run: $(VENV)/.pesq
	$(VENV)/bin/vqbench run $(ARGS)

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

benchmarks: $(VENV)/.benchmarks
	$(VENV)/bin/python benchmarks/run.py $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra that has been installed.
$(VENV)/.%: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[pesq,$*]'
	$(VENV)/bin/python -m compileall -q vqbench plugins datasets
	touch $@
