# Each target sets up .venv by itself. Blender's wheel needs Python 3.11 or 3.13.
PYTHON ?= $(shell for p in python3.11 python3.13 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# The tested torch. Its wheels need macOS 14 (Darwin 23) and Apple silicon; other Macs take what there is.
OLD_MAC := $(shell uname -srm | grep -E '^Darwin (([01][0-9]|2[0-2])\.|.* x86_64)')
TORCH := $(if $(OLD_MAC),,torch==2.14.1 torchvision==0.29.1)

.PHONY: demo test lint lower-bounds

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

# The oldest packages that pyproject.toml allows. WHOLE=1 adds torch, bpy and Ray: several gigabytes.
lower-bounds: .venv/installed
	$(BIN)/python .ci/lower-bounds $(if $(WHOLE),--whole)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --prefer-binary $(TORCH) --editable ".[blender,dev]"
	sh .ci/system-libraries $(BIN)/python
	touch $@
