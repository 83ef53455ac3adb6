PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check
# A job starts many processes, and PYTHONDONTWRITEBYTECODE would have each compile the package.
COMPILE := $(BIN)/python -m compileall -q src operator
# Editors and mypy do not follow the import hook of an editable install.
SHOW_SOURCE = echo "$$PWD/src" >"$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/podreduce.pth"
unexport PYTHONDONTWRITEBYTECODE
PACKAGE := pyproject.toml setup.py constraints.txt $(wildcard src/podreduce/*/native/*.[ch] src/podreduce/io/formats/native/*.[ch])

.PHONY: help demo test lint cluster-up cluster-down images bench chaos compat generate
.NOTPARALLEL:

help: ## List these commands.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-podreduce ## Count the words of a file on this machine.
	$(BIN)/podreduce run examples/wordcount.py -i LICENSE -o build/demo --overwrite
	@echo "The commonest words in LICENSE, from build/demo:"
	@sort -k 2,2nr -k 1,1 build/demo/part-* | sed -n 1,10p

test: lint ## Run every check and every test that this machine can.
	dev/test

lint: .venv/has-dev-tools ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

cluster-up: .venv/has-podreduce ## Start a local cluster with podreduce installed.
	dev/cluster up
	dev/cluster deploy
	@echo "Ready. Try: dev/cluster run kubectl apply -f examples/wordcount-job.yaml"

cluster-down: ## Remove that cluster.
	dev/cluster down

images: ## Build both images; push them with REGISTRY=host/path, or load them with KIND=cluster.
	@dev/images

bench: .venv/has-dev-tools build/peers/installed ## Run the benchmark; ARGS="..." are its options.
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/has-dev-tools cluster-up ## Try random mixes of features, then faults on the local cluster.
	$(BIN)/python -m tests.differential.trial
	dev/cluster run python -m tests.cluster.chaos $(ARGS)

compat: .venv/has-dev-tools ## Run the slow repeats, and test on other versions, stores and Kubernetes.
	dev/compat $(ARGS)

generate: .venv/has-podreduce ## Write the CRD and docs/spec.md from the models.
	$(BIN)/python -m dev.generate

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("podreduce needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv --clear .venv

.venv/has-podreduce: $(PACKAGE) | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable .
	@$(COMPILE)
	@$(SHOW_SOURCE)
	@touch $@

.venv/has-dev-tools: $(PACKAGE) | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@$(COMPILE)
	@$(SHOW_SOURCE)
	@touch $@ .venv/has-podreduce

build/peers/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv --clear build/peers
	build/peers/bin/pip install -qq --disable-pip-version-check --requirement $<
	@touch $@
