# Run `make help` for the commands. Inside an activated conda environment make uses that one;
# anywhere else it sets up .venv, with the versions pinned in constraints.txt.

PYTHON ?= python3
ENV := $(or $(CONDA_PREFIX),.venv)

# The variables that each target takes.
TAKES.demo := SET
TAKES.motionmaps := DATASET DATA CACHE JOBS STRIDE FORMAT RECIPE SET TAKE_OVER KEEP DROP
TAKES.check := DATASET DATA CACHE JOBS
TAKES.train := DATASET CACHE RECIPE STRIDE SET CODE
TAKES.classifier := WEIGHTS DATASET CACHE SET CODE
TAKES.eval := WEIGHTS DATASET CACHE SPLIT STRIDE PROTOCOL CODE
TAKES.sweep := SWEEP DATASET CACHE DATA RECIPE STRIDE SET CODE
TAKES.pretrained := DATA JOBS SET TRIAL
TAKES.left-out := DATA JOBS WEIGHTS
TAKES.bench := VIDEO
TAKES.wheels := NODE WITHOUT
NAMES := $(sort $(foreach name,$(filter TAKES.%,$(.VARIABLES)),$($(name))))
GIVEN := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))

# Clusters export names such as DATA, so these count only on make's command line. A $ in a value stays as it is.
$(foreach name,$(NAMES),$(eval override $(name) := $(if $(filter $(name),$(GIVEN)),$$(value $(name)))))

# Names such as CUDA_VISIBLE_DEVICES are for the commands' environment. Any other must be one that a goal takes.
FOR_ENVIRONMENT := PYTHON% ENV PATH HOME LANG SHELL TMPDIR \
	$(filter-out $(NAMES),$(foreach name,$(GIVEN),$(if $(findstring _,$(name)),$(name))))
TAKEN := $(sort $(foreach goal,$(MAKECMDGOALS),$(TAKES.$(goal))))
$(foreach name,$(filter-out $(TAKEN) $(FOR_ENVIRONMENT),$(GIVEN)),$(if $(value $(name)),\
	$(error `make $(MAKECMDGOALS)` takes no $(name). It takes: $(or $(TAKEN),nothing))))

quote = '$(subst ','\'',$(1))'
# A shell leaves the ~ of DATA=~/videos alone, and so would the quotes.
expand = $(if $(filter ~/%,$(firstword $(1))),$(HOME)$(patsubst ~%,%,$(1)),$(1))
argument = $(if $(1),$(call quote,$(call expand,$(1))))
option = $(if $(2),--$(1) $(call argument,$(2)))
each = $(foreach word,$(2),$(call option,$(1),$(word)))
# A value names several things, unless it is itself a path with spaces.
paths = $(if $(shell test -e $(call quote,$(call expand,$(2))) && echo one),$(call option,$(1),$(2)),$(call each,$(1),$(2)))
RUN := $(call quote,$(ENV)/bin/python) -m
# SET is cut only before each key=, so a value may hold spaces.
SETTINGS = $(if $(strip $(SET)),--set $(shell printf '%s\n' $(call quote,$(call quote,$(SET))) | \
	sed -E "s/^' +/'/; s/ +([A-Za-z_]+=)/' --set '\1/g"))
TRAINING = $(call paths,dataset,$(DATASET)) $(call paths,cache,$(CACHE)) $(call option,recipe,$(RECIPE)) \
	$(call each,code,$(CODE)) $(SETTINGS)

.PHONY: help install demo motionmaps check train classifier eval sweep pretrained left-out test test-slow lint docs bench wheels

help:
	@echo 'make demo [SET="key=value"]         generated footage, from video to scores'
	@echo 'make motionmaps DATASET=name|file   [DATA=dir] [CACHE=dir] [JOBS=n] [STRIDE=n] [FORMAT=hdf5] [RECIPE=name] [SET=...]'
	@echo '                                    [TAKE_OVER=1] [KEEP="video ..."] [DROP="video ..."]'
	@echo 'make check DATASET=name|file        [DATA=dir] [CACHE=dir] [JOBS=n]'
	@echo 'make train                          [DATASET="name ..." | CACHE="dir ..."] [RECIPE=name] [STRIDE=n] [SET="minutes=20 seed=1"]'
	@echo 'make classifier                     [WEIGHTS=file] [DATASET="name ..." | CACHE="dir ..."] [SET=...]  to judge tracks'
	@echo 'make eval                           [WEIGHTS=file] [DATASET=name | CACHE=dir] [SPLIT=name] [STRIDE=n] [PROTOCOL=paper]'
	@echo 'make sweep SWEEP=name|file          [DATASET="name ..." | CACHE="dir ..."] [DATA=dir] [RECIPE=name] [STRIDE=n] [SET=...]'
	@echo '                                    train, classifier, eval and sweep also take [CODE="module:name ..."]'
	@echo 'make pretrained DATA=dir            [JOBS=n] [SET=...] [TRIAL=1]  trains the shipped weights again'
	@echo 'make left-out DATA=dir              [JOBS=n] [WEIGHTS=file]  scores their tracks, with each source left out'
	@echo 'make bench                          [VIDEO=file]'
	@echo 'make wheels NODE=file               [WITHOUT="av zarr"]  gathers what a node without internet lacks'
	@echo 'make docs                           builds the manual as a site, in dist/manual'
	@echo 'make install | test | test-slow | lint'

# The stamp records what was installed and from where, so that a change to either installs again.
# Tests compare with TrackEval. Its dependencies would put the GUI build of OpenCV over ours.
install: WANTED = { pwd; cat pyproject.toml constraints.txt; }
install: STAMP = $(call quote,$(ENV)/.yolomg-installed)
install:
	@$(WANTED) | cmp -s - $(STAMP) || { \
		echo Installing yolomg into $(call quote,$(ENV)) && \
		{ test -x $(call quote,$(ENV)/bin/pip) || $(PYTHON) -m venv $(call quote,$(ENV)); } && \
		$(RUN) pip install --quiet --constraint constraints.txt --editable '.[dev]' && \
		$(RUN) pip install --quiet --constraint constraints.txt --no-deps trackeval && \
		$(WANTED) > $(STAMP); }

demo: install
	@$(RUN) yolomg demo $(SETTINGS)

motionmaps check: DATASET_ARGUMENTS = \
	$(call argument,$(or $(DATASET),$(error Name a dataset, as in: make $@ DATASET=ard100))) \
	$(call option,data,$(DATA)) $(call option,cache,$(CACHE)) $(call option,jobs,$(JOBS))

motionmaps: install
	@$(RUN) yolomg motionmaps $(DATASET_ARGUMENTS) $(call option,stride,$(STRIDE)) $(call option,format,$(FORMAT)) \
		$(call option,recipe,$(RECIPE)) $(if $(filter-out 0 no false,$(TAKE_OVER)),--take-over) \
		$(call each,keep,$(KEEP)) $(call each,drop,$(DROP)) $(SETTINGS)

check: install
	@$(RUN) yolomg check $(DATASET_ARGUMENTS)

train: install
	@$(RUN) yolomg train $(TRAINING) $(if $(STRIDE),--set $(call quote,stride=$(STRIDE)))

classifier: install
	@$(RUN) yolomg train-classifier $(call argument,$(WEIGHTS)) $(TRAINING)

eval: install
	@$(RUN) yolomg eval $(call argument,$(WEIGHTS)) $(call option,dataset,$(DATASET)) $(call option,cache,$(CACHE)) \
		$(call option,split,$(SPLIT)) $(call option,stride,$(STRIDE)) $(call option,protocol,$(PROTOCOL)) \
		$(call each,code,$(CODE))

sweep: install
	@$(RUN) yolomg sweep $(call argument,$(or $(SWEEP),$(error Name a sweep, as in: make sweep SWEEP=table3))) \
		$(call option,data,$(DATA)) $(call option,stride,$(STRIDE)) $(TRAINING)

FOOTAGE = $(or $(DATA),$(error Name the folder that holds halmstad/, backgrounds/ and the rest, as in: DATA=dir))
cached = $(call argument,$(or $(YOLOMG_CACHE),cache)/$(1))
using = $(foreach name,$(1),--cache $(call cached,$(name)))
BUILD = $(RUN) yolomg motionmaps $(call option,jobs,$(JOBS))
# These sets bring their own descriptors, and those of the others are in train/pretrained/.
LABELLED := halmstad halmstad-ir points nps-sample henan chase fl-drones anti-uav multi-uav ard100-sample
DESCRIBED := backgrounds ground aircraft birds traffic
define newline


endef
BUILD_ALL = $(foreach name,$(LABELLED),\
	@$(BUILD) $(call argument,$(FOOTAGE)/$(name)) --cache $(call cached,$(name))$(newline)) $(foreach name,$(DESCRIBED),\
	@$(BUILD) train/pretrained/$(name).yaml $(call option,data,$(FOOTAGE)) --cache $(call cached,$(name))$(newline))
# Films the caches $(2) again as the cache $(1), in $(3) videos and with the options $(4).
refilmed = @$(RUN) yolomg refilm $(foreach name,$(2),$(call cached,$(name))) --out data/$(1) \
	--videos $(if $(TRIAL),2,$(3)) $(4)$(newline)\
	@$(BUILD) data/$(1) --cache $(call cached,$(1))
JUDGING = $(call using,$(LABELLED) $(DESCRIBED)) --set birds=birds --set fit_on_test=$(subst $() ,$(comma),$(LABELLED)) \
	$(if $(TRIAL),--set frames=30 --set planted=30,--set frames=6000)
comma := ,

pretrained: install
	$(BUILD_ALL)
	$(call refilmed,refilmed,backgrounds,144)
	$(call refilmed,shrunk,backgrounds,120,--zoom 0.25 --zoom 0.35 --zoom 0.5)
	$(call refilmed,enlarged,points halmstad-ir,120,--zoom 2)
	$(call refilmed,flown,backgrounds,240,--plant --zoom 0.3 --zoom 0.45 --zoom 0.7 --zoom 1)
	@$(RUN) yolomg train $(call using,halmstad halmstad-ir aircraft enlarged backgrounds refilmed shrunk ground flown) \
		--set shares=0.21,0.05,0.02,0.08,0.21,0.13,0.12,0.06,0.12 --set loose=halmstad,halmstad-ir,aircraft,enlarged \
		--set see_enlarged=true --recipe pretrained --out runs/retrained-network --resume $(SETTINGS)
	@$(RUN) yolomg train-classifier runs/retrained-network $(JUDGING) $(call using,shrunk) --out runs/retrained \
		--set samples=$(if $(TRIAL),500,1000000)

left-out: install
	$(BUILD_ALL)
	@$(RUN) yolomg train-classifier $(call argument,$(or $(WEIGHTS),pretrained)) $(JUDGING) --set samples=0

# The tests start many processes, each of which would otherwise compile the package again.
test test-slow: export PYTHONDONTWRITEBYTECODE :=

test: install
	$(RUN) pytest --quiet --numprocesses 2 --dist worksteal -m 'not slow'

test-slow: install
	$(RUN) pytest --quiet --numprocesses 2 --dist loadfile -m slow

lint: install
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy

docs: install
	rm -rf dist/manual
	$(call quote,$(ENV)/bin/python) scripts/manual/build.py dist/manual
	@echo Open dist/manual/index.html

bench: install
	$(call quote,$(ENV)/bin/python) benchmarks/speed.py $(call argument,$(VIDEO))

wheels: install
	@$(call quote,$(ENV)/bin/python) scripts/wheels.py $(call each,without,$(WITHOUT)) \
		$(call argument,$(or $(NODE),$(error On the node, run `python -m pip inspect > node.json`. Then add NODE=node.json)))
