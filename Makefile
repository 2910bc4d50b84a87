# make deps | all | test | test-arm | demo | results | install | dist | lint | clean. docs/install.md says what each does.

VERSION := 0.3.0
BUILD ?= build
PREFIX ?= /usr/local

.DEFAULT_GOAL := all
MAKEFLAGS += --no-builtin-rules

# A login node has many cores and many users, so this stays modest. An explicit -j wins.
# nproc would obey the two variables, which sites often set to 1.
JOBS := $(shell n=$$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc); echo $$((n < 8 ? n : 8)))

# Before 4.3, Make ignores a -j that a makefile sets, so it hands the goals to a second Make.
ifneq ($(if $(RESTARTED),,$(filter 3.% 4.0 4.1 4.2%,$(MAKE_VERSION))),)
.PHONY: restart $(or $(MAKECMDGOALS),all)
$(or $(MAKECMDGOALS),all): restart
	@:
restart:
	@$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS)) RESTARTED=yes $(MAKECMDGOALS)
else
MAKEFLAGS += $(if $(RESTARTED),,-j$(JOBS))

.PHONY: all deps test test-arm demo results bench install dist lint clean FORCE
.DELETE_ON_ERROR:

# scripts/deps finds or installs the libraries, and writes down where they are.
ifneq ($(filter-out deps dist clean,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/config.mk
export PATH := $(PATH_PREFIX)$(PATH)
endif

$(BUILD)/config.mk: scripts/deps
	@scripts/deps $@

deps:
	@scripts/deps $(BUILD)/config.mk

LIBRARY_SOURCES := $(filter-out src/cli/main.cpp,$(wildcard src/*/*.cpp src/*/*/*.cpp mpi/*.cpp))
ifneq ($(TARGET_CPU),x86_64)
LIBRARY_SOURCES := $(filter-out src/math/kernels/kernel_avx%,$(LIBRARY_SOURCES))
endif
ifneq ($(TARGET_CPU),aarch64)
LIBRARY_SOURCES := $(filter-out src/math/kernels/kernel_neon.cpp,$(LIBRARY_SOURCES))
endif

# Most of a file's time goes to the standard library's headers, so each of these folders is compiled as one
# unit. Private names must differ within it. `make JOINED=` compiles each file alone, which suits small edits.
JOINED := base math/factoring $(addprefix storage/,files formats store run) engine/scheduling engine/integers jobs \
  $(addprefix campaign/,report slurm forecast settings launch doctor) bench cli
ALONE := src/storage/run/provenance.cpp src/cli/command_line.cpp
members = $(sort $(filter-out $(ALONE),$(filter src/$(1)/%,$(LIBRARY_SOURCES))))
JOINED_UNITS := $(JOINED:%=$(BUILD)/joined/%.cpp)
LONE_SOURCES := $(filter-out $(foreach folder,$(JOINED),$(call members,$(folder))),$(LIBRARY_SOURCES))
LIBRARY_OBJECTS = $(JOINED_UNITS:.cpp=.o) $(call objects,$(LONE_SOURCES))
TEST_SOURCES := $(filter-out tests/e2e/%,$(wildcard tests/*/*.cpp tests/*/*/*.cpp))
objects = $(1:%.cpp=$(BUILD)/%.o)

# The kernels' bounds count each rounding, so the compiler may not fuse operations on its own.
LANGUAGE := -std=c++20 -fopenmp -ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers
INCLUDES := -Isrc -I. -I$(BUILD) $(DEPS_CFLAGS)
OPTIMIZE := -O1
$(addprefix $(BUILD)/,src/base/%.o joined/base.o src/math/%.o joined/math/%.o tests/math/kernels/%.o): OPTIMIZE := -O2
# With sixteen registers, the kernels spill least in the order that they are written in.
$(BUILD)/src/math/kernels/kernel_avx2.o: OPTIMIZE += -mavx2 -mfma -mbmi2 -fno-tree-ter
$(BUILD)/tests/math/kernels/%.o: OPTIMIZE += -Wno-psabi
$(BUILD)/src/math/kernels/kernel_avx512.o: OPTIMIZE += -mavx512f -mavx512dq -mfma -mbmi2
$(BUILD)/src/math/kernels/kernel_avx512_ifma.o: OPTIMIZE += -mavx512f -mavx512ifma

all: $(BUILD)/pqrsa

define compile
@mkdir -p $(@D)
@echo "CXX $<"
@$(CXX) $(LANGUAGE) $(INCLUDES) $(OPTIMIZE) $(CXXFLAGS) -MMD -MP -c $< -o $@
endef

# Puts $@.new in its place, unless the text is the same.
renew = @if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/%.o: %.cpp $(BUILD)/config.mk
	$(compile)

$(JOINED_UNITS:.cpp=.o): %.o: %.cpp $(BUILD)/config.mk
	$(compile)

$(JOINED_UNITS): $(BUILD)/joined/%.cpp: FORCE
	@mkdir -p $(@D)
	@printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' $(call members,$*) >$@.new
	$(renew)

$(BUILD)/pqrsa: $(LIBRARY_OBJECTS) $(call objects,src/cli/main.cpp)
	@echo "LINK $@"
	@$(CXX) -fopenmp $(CXXFLAGS) $(LDFLAGS) $^ $(DEPS_LIBS) -o $@

$(BUILD)/unit-tests: $(LIBRARY_OBJECTS) $(call objects,$(TEST_SOURCES))
	@echo "LINK $@"
	@$(CXX) -fopenmp $(CXXFLAGS) $(LDFLAGS) $^ -lgtest_main -lgtest $(DEPS_LIBS) -o $@

# Debian's libflint-dev can be installed for only one architecture, so this names the library's file.
ARITHMETIC := $(foreach top,src tests,$(top)/math/kernels/% $(top)/math/arith/%)
$(BUILD)/arithmetic-tests: $(BUILD)/joined/base.o $(call objects,$(filter $(ARITHMETIC),$(LONE_SOURCES) $(TEST_SOURCES)))
	@$(CXX) -fopenmp $^ -lgtest_main -lgtest -l:libflint.so.17 -lgmpxx -lgmp -lcrypto -lfmt -o $@

$(BUILD)/faults.so: tests/e2e/faults.cpp $(BUILD)/config.mk
	@$(CXX) $(LANGUAGE) -O1 -shared -fPIC $< -ldl -o $@

# A tarball carries its commit in .commit. The header changes only when its text does.
COMMIT = $(shell cat .commit 2>/dev/null || { test -e .git && git describe --always --dirty --abbrev=12; } || echo unknown)
$(BUILD)/src/storage/run/provenance.o: $(BUILD)/version.h
$(BUILD)/version.h: FORCE
	@printf '#define PQRSA_VERSION "%s"\n#define PQRSA_COMMIT "%s"\n' '$(VERSION)' '$(COMMIT)' >$@.new
	$(renew)

test: $(BUILD)/pqrsa $(BUILD)/unit-tests $(BUILD)/faults.so
	@PQRSA_BUILD='$(abspath $(BUILD))' $(PYTHON) -m pytest -q -p no:cacheprovider -n 4 --dist loadfile tests $(TEST_ARGS)

# scripts/deps finds only this machine's libraries, and the arithmetic needs none of their flags.
test-arm:
	@mkdir -p $(BUILD)/arm && touch -r scripts/deps $(BUILD)/arm/config.mk
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/arm CXX=aarch64-linux-gnu-g++ TARGET_CPU=aarch64 $(BUILD)/arm/arithmetic-tests
	qemu-aarch64 $(BUILD)/arm/arithmetic-tests --gtest_filter='*/neon' --gtest_brief=1

demo: $(BUILD)/pqrsa
	@scripts/demo $(BUILD)/pqrsa

results bench: $(BUILD)/pqrsa $(BUILD)/unit-tests
	@PATH='$(abspath $(BUILD))':$$PATH bash -c 'source scripts/mpi-on-one-machine.sh && cd scripts && "$$@"' - \
	  $(PYTHON) -m results $(PAGES)

lint: $(BUILD)/version.h $(JOINED_UNITS)
	@scripts/lint $(JOINED_UNITS) $(LONE_SOURCES) src/cli/main.cpp $(TEST_SOURCES) tests/e2e/faults.cpp -- $(LANGUAGE) $(INCLUDES)

# The shell would leave the tilde in PREFIX=~/pqrsa unexpanded.
ROOT = $(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(PREFIX:~%=%),$(PREFIX))
DESTINATION = $(DESTDIR)$(ROOT)
generate = text=$$($(BUILD)/pqrsa generate $(1)) && printf '%s\n' "$$text" | install -D -m 644 /dev/stdin '$(DESTINATION)/share/$(2)'
install: $(BUILD)/pqrsa
	install -D -m 755 -t '$(DESTINATION)/bin' $(BUILD)/pqrsa
	sed '1s|.*|#!$(PYTHON)|' scripts/figures.py >'$(DESTINATION)/bin/pqrsa-figures'
	chmod 755 '$(DESTINATION)/bin/pqrsa-figures'
	install -D -m 644 -t '$(DESTINATION)/share/pqrsa/slurm' slurm/*
	install -D -m 644 -t '$(DESTINATION)/share/pqrsa/config' config/*
	install -D -m 644 -t '$(DESTINATION)/share/pqrsa/docs' docs/*
	install -D -m 644 -t '$(DESTINATION)/share/pqrsa/results' results/*
	install -D -m 644 -t '$(DESTINATION)/share/pqrsa' README.md
	$(call generate,man,man/man1/pqrsa.1)
	$(call generate,bash,bash-completion/completions/pqrsa)
	$(call generate,zsh,zsh/site-functions/_pqrsa)
	$(call generate,modulefile --prefix '$(if $(filter /%,$(firstword $(ROOT))),,$(CURDIR)/)$(ROOT)' \
	  $(if $(PATH_PREFIX),--programs '$(PATH_PREFIX:%:=%)'),modulefiles/pqrsa/$(VERSION))
	$(if $(PATH_PREFIX),@echo 'pqrsa was built with the MPI in $(PATH_PREFIX:%:=%): put that folder on PATH too.')

dist:
	@mkdir -p $(BUILD)
	@echo '$(COMMIT)' >$(BUILD)/.commit
	tar -czf $(BUILD)/pqrsa-$(VERSION).tar.gz --owner=0 --group=0 --exclude=__pycache__ \
	  --transform='s,^,pqrsa-$(VERSION)/,' Makefile README.md src mpi slurm config scripts tests docs results \
	  .ci .clang-format .clang-tidy .ruff.toml -C $(BUILD) .commit

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d)
endif
