# `test` is everything at the paper's size; `quick` is the same tests at N = 512, without synthesis.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
ifeq ($(filter -j%,$(MAKEFLAGS)),)
MAKEFLAGS += -j$(JOBS)
endif

SOURCES := $(wildcard rtl/*)
CARGO_FLAGS := --manifest-path host/Cargo.toml --target-dir ../target --locked
# VARHIDDEN fires on names in different modules, once Verilator has inlined one in the other.
VERILATOR := verilator -Wall -Wno-VARHIDDEN -Irtl
LINT := $(VERILATOR) --lint-only rtl/*.sv --top-module safe_top -GENGINES=1
INCLUDE = $$(verilator --getenv VERILATOR_ROOT)/include
COMPILE = g++ -c -std=c++17 -w -I$(INCLUDE) -I$(INCLUDE)/vltstd

# A size is a folder under build/, with Verilator's arguments for the accelerator and for the units' bench.
BENCH := rtl/*.sv -Wno-UNUSEDSIGNAL sim/safe_units.sv
quick_top := -GLOGN=9 -GENGINES=1 rtl/*.sv
quick_units := -GLOGN=9 -GLARGE=0 $(BENCH)
full_top := rtl/*.sv
full_units := $(BENCH)
elaborated_top := -Wno-lint -Wno-style -Wno-UNOPTFLAT build/elaborated.v

.PHONY: test quick full elaborated quick-tests full-tests model lint synthesis verilator yosys clean
.SECONDARY:
.DELETE_ON_ERROR:

test: lint full elaborated synthesis

quick: quick-tests build/quick/top/Vmodel build/quick/units/Vmodel
	SAFE_MODELS="$(CURDIR)/build/quick" cargo test $(CARGO_FLAGS) --profile quick

full: full-tests build/full/top/Vmodel build/full/units/Vmodel
	SAFE_MODELS="$(CURDIR)/build/full" cargo test $(CARGO_FLAGS) -- --include-ignored

# The tools could read the source differently, above all where it computes the ROMs.
elaborated: full-tests build/elaborated/top/Vmodel
	SAFE_MODELS="$(CURDIR)/build/elaborated" cargo test $(CARGO_FLAGS) -- pipeline:: control::

quick-tests:
	cargo test $(CARGO_FLAGS) --profile quick --no-run

full-tests:
	cargo test $(CARGO_FLAGS) --no-run

# The default accelerator, and the driver that runs it.
model: build/full/top/Vmodel
	cargo build $(CARGO_FLAGS)

# Every model is linted as it is built. This adds other values of the parameters.
lint: | verilator
	$(LINT) -GBUTTERFLIES=1 -GPARTS=1
	$(LINT) -GBUTTERFLIES=8 -GPARTS=16 -GLOGN=13

synthesis: build/netlist.json
	python3 area.py $<

build/netlist.json: synthesis.ys $(SOURCES) | yosys
	@mkdir -p build
	yosys -q -w 'Resizing cell port' -l build/synthesis.log -s $<

build/elaborated.v: elaboration.ys $(SOURCES) | yosys
	@mkdir -p build
	yosys -q -s $<

build/elaborated/top/Vmodel.mk: build/elaborated.v

# Verilator's own makefile compiles some fifty files, and spends most of its time on their headers.
# Here they are two: what runs once, unoptimised, and what runs in every cycle.
build/%/Vmodel.mk: $(SOURCES) sim/safe_units.sv | verilator
	@rm -rf $(@D) && mkdir -p $(@D)
	$(VERILATOR) --cc --prefix Vmodel --Mdir $(@D) --top-module safe_$(*F) $($(*D)_$(*F)) \
		--x-assign fast --x-initial unique --output-split-cfuncs 500
	@cd $(@D) && for file in Vmodel*.cpp; do \
		case $$file in *Slow.cpp | *Syms.cpp) to=once ;; *) to=cycle ;; esac; \
		echo "#include \"$$file\"" >>$$to.cpp; \
	done

build/%/once.o: build/%/Vmodel.mk
	$(COMPILE) -O0 $(@D)/once.cpp -o $@

build/%/cycle.o: build/%/Vmodel.mk sim/harness.cpp
	$(COMPILE) -O1 -I$(@D) -include sim/harness.cpp $(@D)/cycle.cpp -o $@

build/runtime.o: | verilator
	@mkdir -p build
	$(COMPILE) -O0 -include $(INCLUDE)/verilated.cpp $(INCLUDE)/verilated_threads.cpp -o $@

build/%/Vmodel: build/%/cycle.o build/%/once.o build/runtime.o
	g++ $^ -pthread -o $@

verilator:
	@sh install.sh verilator g++

# After verilator, since apt takes one caller at a time.
yosys: verilator
	@sh install.sh yosys

clean:
	rm -rf build
