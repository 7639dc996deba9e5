PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv

# DVC's stages call `python`, which must be this environment's.
export PATH := $(abspath $(VENV))/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install repro test exps ui bench gpu

install: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml .python-version
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement requirements.txt
	$(VENV)/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

repro: install
	@test -e .git || { git init --quiet && echo "Made a git repository, which DVC needs."; }
	$(VENV)/bin/dvc repro

test: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-logo
	$(VENV)/bin/pytest --numprocesses 2 --dist loadgroup

# `dvc exp show` without the unchanged parameters and the file hashes.
exps: install
	$(VENV)/bin/dvc exp show --only-changed --keep '^(warmup|s3dalc.*)$$' --drop '.*/|datasets|stages'

PORT ?= 5000
ui: install
	@$(VENV)/bin/python -m s3dalc.tracking.ui $(PORT)

bench: install
	$(VENV)/bin/python -m benchmarks $(ARGS)

# With the host's own Python, since a GPU host often has its own torch and no DVC.
gpu: PYTHON = python3
gpu:
	$(PYTHON) -m pytest tests/test_gpu.py
	$(PYTHON) -m benchmarks encoding step paper $(ARGS)
