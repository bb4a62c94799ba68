# `make help` lists the targets and variables.

PYTHON ?= python3
VARIABLES := PROFILE DATA STORE OUT DEVICE JOBS SEED SCHEDULER FRESH TF32 PYTHON

given = $(filter command line,$(origin $1))
UNKNOWN := $(strip $(foreach name,$(filter-out $(VARIABLES),$(.VARIABLES)),$(if $(call given,$(name)),$(name))))
ifneq ($(UNKNOWN),)
$(error unknown variable $(UNKNOWN); choose from: $(VARIABLES))
endif

# An active environment is used as it is, unless it is conda's `base`, which shells enter unasked.
# Otherwise .venv is created, with the versions in requirements.lock.
ACTIVE := $(or $(VIRTUAL_ENV),$(if $(filter base,$(CONDA_DEFAULT_ENV)),,$(CONDA_PREFIX)))
ENV := $(or $(ACTIVE),$(CURDIR)/.venv)
RUN := "$(ENV)/bin/python" -m
# The stamp names this checkout and its requirements, and lives and dies with the environment.
STAMP := $(ENV)/.replication-$(firstword $(shell (pwd; cat pyproject.toml requirements.lock) | cksum))

# Modules are installed uncompiled, and without their cache each kernel would compile them again.
unexport PYTHONDONTWRITEBYTECODE

# Names like OUT and JOBS are common in shells, so only those on make's command line count.
option = $(if $(and $(call given,$1),$($1)),--$2 '$(subst ','\'',$($1))')
switch = $(if $(and $(call given,$1),$(filter-out 0 no false,$($1))),--$2)
SOURCES = $(call option,DATA,data) $(call option,STORE,store) $(call switch,FRESH,fresh)
SETTINGS = $(SOURCES) $(call option,PROFILE,profile) $(call option,DEVICE,device) \
	$(call option,JOBS,jobs) $(call option,SEED,seed) $(call switch,TF32,tf32)
FIGURES = $(RUN) replication figures $(SETTINGS) $(call option,OUT,out) $(call option,SCHEDULER,scheduler)

.PHONY: help setup figures claims plan verify record site test lint bench lab lock

help: ## this list
	@grep -hE '^[a-z]+:.*##' Makefile | sed -E 's/:.*## /|/' | awk -F'|' '{printf "make %-9s %s\n", $$1, $$2}'
	@echo "make nlc_fig2  one exhibit's notebook; likewise for any other exhibit"
	@echo "Variables: $(VARIABLES). See docs/running.md."

setup: ## create the environment and install into it; the other targets do this themselves
	@set -e; if [ ! -f "$(STAMP)" ]; then \
		if [ ! -x "$(ENV)/bin/python" ]; then \
			$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=...")'; \
			$(PYTHON) -m venv "$(ENV)"; \
		fi; \
		echo "Installing into $(ENV)"; \
		$(RUN) pip --version > /dev/null 2>&1 || $(RUN) ensurepip; \
		$(RUN) pip install --no-compile $(if $(ACTIVE),,--constraint requirements.lock) --editable '.[dev,cluster,site]'; \
		rm -f "$(ENV)"/.replication-*; touch "$(STAMP)"; \
	fi

figures: setup ## run every notebook and write every exhibit
	@$(FIGURES)

claims: setup ## only the scorecard
	@$(FIGURES) claims

nlc_%: setup
	@$(FIGURES) $@

affinity_%: setup
	@$(FIGURES) $@

bridge_%: setup
	@$(FIGURES) $@

plan: setup ## tasks done and left, with an estimate of the time
	@$(RUN) replication plan $(SETTINGS)

verify: setup ## recompute a random few of the committed records, and compare
	@$(RUN) replication verify $(call option,DATA,data) $(call option,DEVICE,device) $(call option,SEED,seed)

record: setup ## replace the committed records with the standard profile's stored results
	@$(RUN) replication record $(SOURCES)

site: setup ## the course as a static site in build/site; from the records, unless PROFILE is given
	@$(RUN) replication figures --profile standard $(SETTINGS) $(call option,SCHEDULER,scheduler) --out build/site-exhibits
	@$(RUN) website build/site-exhibits "$(or $(if $(call given,OUT),$(OUT)),build/site)"

test: setup ## all tests, every notebook at the smoke profile among them
	OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup ## ruff on everything, mypy and import-linter on the package
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	"$(ENV)/bin/lint-imports" --no-cache

bench: setup ## speed as ratios to plain baselines, written to build/bench.json
	$(RUN) benchmarks $(call option,DEVICE,device)

lab: setup ## open the notebooks in JupyterLab
	$(if $(call given,DATA),REPLICATION_DATA="$$(cd "$(DATA)" && pwd)") PATH="$(ENV)/bin:$$PATH" \
		JUPYTER_PATH="$(ENV)/share/jupyter" $(RUN) jupyterlab notebooks

lock: setup ## write the environment's versions to requirements.lock
	echo "# The versions that were tested. make uses them as constraints; make lock rewrites them." > requirements.lock
	$(RUN) pip list --format freeze --exclude-editable --exclude pip --exclude setuptools >> requirements.lock
