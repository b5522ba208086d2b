# Run `make help` for the commands. Inside an activated conda environment make uses that one;
# anywhere else it sets up .venv, with the versions pinned in constraints.txt.

PYTHON ?= python3
ENV := $(or $(CONDA_PREFIX),.venv)

# Clusters export names such as DATA, so these count only on make's command line.
$(foreach name,DATASET DATA CACHE JOBS STRIDE FORMAT RECIPE SET WEIGHTS SPLIT PROTOCOL SWEEP VIDEO,\
	$(if $(filter environment,$(origin $(name))),$(eval $(name) :=)))

quote = '$(subst ','\'',$(1))'
# A shell leaves the ~ of DATA=~/videos alone, and so would the quotes.
expand = $(if $(filter ~/%,$(firstword $(1))),$(HOME)$(patsubst ~%,%,$(1)),$(1))
argument = $(if $(1),$(call quote,$(call expand,$(1))))
option = $(if $(2),--$(1) $(call argument,$(2)))
RUN := $(call quote,$(ENV)/bin/python) -m
SETTINGS = $(foreach pair,$(SET),--set $(call quote,$(pair)))

.PHONY: help install demo motionmaps check train eval sweep test lint bench

help:
	@echo 'make demo [SET="key=value"]         generated footage, from video to scores'
	@echo 'make motionmaps DATASET=name|file   [DATA=dir] [CACHE=dir] [JOBS=n] [STRIDE=n] [FORMAT=hdf5] [RECIPE=name] [SET=...]'
	@echo 'make check DATASET=name|file        [DATA=dir] [CACHE=dir]'
	@echo 'make train                          [DATASET=name] [CACHE=dir] [RECIPE=name] [SET="minutes=20 seed=1"]'
	@echo 'make eval                           [WEIGHTS=file] [DATASET=name] [CACHE=dir] [SPLIT=name] [STRIDE=n] [PROTOCOL=paper]'
	@echo 'make sweep SWEEP=name|file          [DATASET=name] [CACHE=dir] [DATA=dir] [RECIPE=name] [SET=...]'
	@echo 'make bench                          [VIDEO=file]'
	@echo 'make install | test | lint'

# The stamp records what was installed and from where, so that a change to either installs again.
install: WANTED = { pwd; cat pyproject.toml constraints.txt; }
install: STAMP = $(call quote,$(ENV)/.yolomg-installed)
install:
	@$(WANTED) | cmp -s - $(STAMP) || { \
		echo Installing yolomg into $(call quote,$(ENV)) && \
		{ test -x $(call quote,$(ENV)/bin/pip) || $(PYTHON) -m venv $(call quote,$(ENV)); } && \
		$(RUN) pip install --quiet --constraint constraints.txt --editable '.[dev]' && \
		$(WANTED) > $(STAMP); }

demo: install
	@$(RUN) yolomg demo $(SETTINGS)

motionmaps check: DATASET_ARGUMENTS = \
	$(call argument,$(or $(DATASET),$(error Name a dataset, as in: make $@ DATASET=ard100))) \
	$(call option,data,$(DATA)) $(call option,cache,$(CACHE)) $(call option,jobs,$(JOBS))

motionmaps: install
	@$(RUN) yolomg motionmaps $(DATASET_ARGUMENTS) $(call option,stride,$(STRIDE)) $(call option,format,$(FORMAT)) \
		$(call option,recipe,$(RECIPE)) $(SETTINGS)

check: install
	@$(RUN) yolomg check $(DATASET_ARGUMENTS)

train: install
	@$(RUN) yolomg train $(call option,dataset,$(DATASET)) $(call option,cache,$(CACHE)) \
		$(call option,recipe,$(RECIPE)) $(if $(STRIDE),--set stride=$(STRIDE)) $(SETTINGS)

eval: install
	@$(RUN) yolomg eval $(call argument,$(WEIGHTS)) $(call option,dataset,$(DATASET)) $(call option,cache,$(CACHE)) \
		$(call option,split,$(SPLIT)) $(call option,stride,$(STRIDE)) $(call option,protocol,$(PROTOCOL))

sweep: install
	@$(RUN) yolomg sweep $(call argument,$(or $(SWEEP),$(error Name a sweep, as in: make sweep SWEEP=table3))) \
		$(call option,dataset,$(DATASET)) $(call option,cache,$(CACHE)) $(call option,data,$(DATA)) \
		$(call option,recipe,$(RECIPE)) $(call option,stride,$(STRIDE)) $(SETTINGS)

test: install
	$(RUN) pytest --quiet --numprocesses 2

lint: install
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy

bench: install
	$(call quote,$(ENV)/bin/python) benchmarks/speed.py $(call argument,$(VIDEO))
