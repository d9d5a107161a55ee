# Each target sets up .venv by itself. Blender's wheel needs Python 3.11 or 3.13.
PYTHON ?= $(shell for p in python3.11 python3.13 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/flamesynth demo

# Two test processes share the cores, so idle threads must sleep and not spin.
test: .venv/installed
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.14.1 torchvision==0.29.1 --editable ".[blender,dev]"
	sh .ci/system-libraries $(BIN)/python
	touch $@
