# `make help` lists the targets and variables.

PYTHON ?= python3
VARIABLES := PROFILE DATA STORE OUT DEVICE JOBS SEED SCHEDULER FRESH TF32 SET HOURS STUDY PYTHON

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

# The locked PyTorch has builds for these versions. A .venv with another, or with another than
# PYTHON on the command line, is made again.
CHECK_VERSION := import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit( \
	"This is Python %d.%d, and 3.11 to 3.14 is needed. Name another, as in: make PYTHON=python3.13" % sys.version_info[:2])
WRONG_PYTHON := ! "$(ENV)/bin/python" -c '$(CHECK_VERSION)' 2> /dev/null \
	$(if $(call given,PYTHON),|| [ "$$("$(ENV)/bin/python" -V)" != "$$($(PYTHON) -V)" ])

SIZE_ADVICE := On Linux this takes about 6 GB, most of it CUDA. With no GPU, Ctrl-C now, activate an \
	environment that has PyTorch's CPU build, and run make again: see Set-up in docs/running.md.
PIP_ADVICE := The installation failed; pip gives the cause above. See Set-up in docs/running.md.
LOCK_ADVICE := $(PIP_ADVICE) If pip found no matching version, then requirements.lock cannot be met \
	here, as on Intel Macs and macOS 13: activate an environment that has a PyTorch for this \
	machine, such as the one in environment.yml, and run make again.

# Modules are installed uncompiled, and without their cache each kernel would compile them again.
unexport PYTHONDONTWRITEBYTECODE

# Names like OUT and JOBS are common in shells, so only those on make's command line count.
option = $(if $(and $(call given,$1),$($1)),--$2 '$(subst ','\'',$($1))')
switch = $(if $(and $(call given,$1),$(filter-out $(NO),$($1))),$(if $(filter $(YES),$($1)),--$2,\
	$(error $1 must be 1 or 0 (or true, false, yes, no, on, off), not $($1))))
YES := 1 true True TRUE yes Yes YES on On ON
NO := 0 false False FALSE no No NO off Off OFF

# $(call options,A B) is the command's options for the variables A and B. Any other gets a warning.
lower = $(shell echo $1 | tr A-Z a-z)
flag = $(if $(call given,$1),$(call $(if $(filter FRESH TF32,$1),switch,option),$1,$(call lower,$1)))
only = $(foreach name,$(filter-out PYTHON $1,$(VARIABLES)),\
	$(if $(call given,$(name)),$(warning warning: make $@ does not use $(name))))
options = $(strip $(call only,$1 $2))$(foreach name,$1,$(call flag,$(name)))

PLANNING := DATA STORE FRESH PROFILE DEVICE JOBS SEED TF32 SET
FIGURES = $(RUN) replication figures $(call options,$(PLANNING) OUT SCHEDULER)
FILL_IN = $(RUN) replication figures --profile standard $(call options,$(PLANNING) SCHEDULER,OUT) --out build/site-exhibits
# Of each picture that has sliders on the site. A frame takes about 0.2 s and 12 kB.
MOST_FRAMES := 400
FOLDER = "$(or $(if $(call given,OUT),$(OUT)),build/$@)"

.PHONY: help setup browser figures claims networks compute plan verify record digests lessons report site slides handouts test lint bench gpu-check lab lock

help: ## this list
	@grep -hE '^[a-z-]+:.*##' Makefile | sed -E 's/:.*## /|/' | awk -F'|' '{printf "make %-9s %s\n", $$1, $$2}'
	@echo "make nlc_fig2  one exhibit's notebook; likewise for any other exhibit"
	@echo "Variables: $(VARIABLES). See docs/running.md."

setup: ## create the environment and install into it; the other targets do this themselves
	@set -e; if [ ! -x "$(ENV)/bin/python" ] $(if $(ACTIVE),,|| $(WRONG_PYTHON)); then \
		$(PYTHON) -c '$(CHECK_VERSION)'; \
		$(PYTHON) -m venv $(if $(ACTIVE),,--clear) "$(ENV)"; \
	fi; \
	if [ ! -f "$(STAMP)" ]; then \
		echo "Installing into $(ENV)"; \
		ls -d "$(ENV)"/lib/*/site-packages/torch > /dev/null 2>&1 || echo "$(SIZE_ADVICE)"; \
		$(RUN) pip --version > /dev/null 2>&1 || $(RUN) ensurepip; \
		$(RUN) pip install --no-compile $(if $(ACTIVE),,--constraint requirements.lock) --editable '.[dev,cluster,report,site]' \
			|| { echo "$(if $(ACTIVE),$(PIP_ADVICE),$(LOCK_ADVICE))" >&2; exit 1; }; \
		rm -f "$(ENV)"/.replication-*; touch "$(STAMP)"; \
	fi

browser: setup ## install Chromium for the site's tests, unless it is there; make test does this itself
	@command -v chromium > /dev/null \
		|| { [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release && apt-get update -qq \
			&& DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends chromium > /dev/null; } \
		|| $(RUN) playwright install --only-shell chromium \
		|| echo "Chromium could not be installed, so the tests in a browser will fail. Put chromium on the PATH." >&2

figures: setup ## run every notebook and write every exhibit
	@$(FIGURES)

claims: setup ## only the scorecard
	@$(FIGURES) claims

networks: setup ## only the table of Figure 2's networks
	@$(FIGURES) networks

nlc_%: setup
	@$(FIGURES) $@

affinity_%: setup
	@$(FIGURES) $@

bridge_%: setup
	@$(FIGURES) $@

compute: setup ## work through the unfinished tasks, for at most HOURS; STUDY limits it to some
	@$(RUN) replication compute $(call options,$(PLANNING) SCHEDULER HOURS STUDY)

plan: setup ## tasks done and left, with an estimate of the time
	@$(RUN) replication plan $(call options,$(PLANNING) STUDY)

verify: setup ## recompute a random few of the committed records, and compare
	@$(RUN) replication verify $(call options,PROFILE STUDY DATA DEVICE JOBS SEED)

record: setup ## commit the stored results of the standard profile, or add those of PROFILE=paper
	@$(RUN) replication record $(call options,PROFILE STUDY DATA STORE FRESH)

digests: setup ## declare that the edited package gives the recorded results, if a sample agrees
	@$(RUN) replication digests $(call options,DATA DEVICE JOBS)

lessons: setup ## draw the gallery again, and fill in the copies of the notebooks in lessons/
	@$(call only,) $(RUN) replication figures --profile standard
	@$(RUN) website.lessons

report: setup ## draw the gallery again, and set figures/standard/report.pdf from it
	@$(call only,) $(RUN) replication figures --profile standard
	@$(RUN) report

site: setup ## the course as a static site in build/site; from the records, unless PROFILE is given
	@REPLICATION_FRAMES=$(MOST_FRAMES) $(FILL_IN)
	@$(RUN) website build/site-exhibits $(FOLDER)

slides: setup ## a deck for each lesson in build/slides; from the records, unless PROFILE is given
	@$(FILL_IN)
	@$(RUN) website.slides build/site-exhibits $(FOLDER)

handouts: setup ## zips for students, with the answers, and of assignments for nbgrader, in build/handouts
	@$(RUN) website.handouts $(FOLDER) $(call options,PROFILE,OUT)

test: setup browser ## all tests, every notebook at the smoke profile among them
	$(strip $(call only,))OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup ## ruff on everything, mypy and import-linter on the package
	$(strip $(call only,))$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	"$(ENV)/bin/lint-imports" --no-cache

bench: setup ## speed as ratios to plain baselines, written to build/bench.json
	$(RUN) benchmarks $(call options,DEVICE)

gpu-check: setup ## try a CUDA GPU for at most ten minutes, and print a table to send in
	@$(call only,) $(RUN) benchmarks.gpu_check

lab: setup ## open the notebooks in JupyterLab
	$(strip $(call only,DATA))$(if $(call given,DATA),REPLICATION_DATA="$$(cd "$(DATA)" && pwd)") PATH="$(ENV)/bin:$$PATH" \
		JUPYTER_CONFIG_PATH="$(CURDIR)/notebooks/.jupyter" JUPYTER_PATH="$(ENV)/share/jupyter" $(RUN) jupyterlab notebooks

lock: setup ## write the environment's versions to requirements.lock
	echo "# The versions that were tested. make uses them as constraints; make lock rewrites them." > requirements.lock
	$(RUN) pip list --format freeze --exclude-editable --exclude pip --exclude setuptools >> requirements.lock
