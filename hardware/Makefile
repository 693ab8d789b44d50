# `test` is everything at the paper's size; `quick` is the same tests at N = 512, without synthesis.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
ifeq ($(filter -j%,$(MAKEFLAGS)),)
MAKEFLAGS += -j$(JOBS)
endif

SOURCES := $(wildcard rtl/*)
CARGO_FLAGS := --manifest-path host/Cargo.toml --target-dir ../target --locked
VERILATOR := verilator -Wall -Irtl
INCLUDE = $$(verilator --getenv VERILATOR_ROOT)/include
COMPILE = g++ -c -std=c++17 -w -I$(INCLUDE) -I$(INCLUDE)/vltstd

# A size is a folder under build/, with its parameters for the accelerator and for the units' bench.
quick_top := -GLOGN=9 -GENGINES=1
quick_units := -GLOGN=9 -GLARGE=0
full_top :=
full_units :=
units_flags := -Wno-UNUSEDSIGNAL sim/safe_units.sv

.PHONY: test quick full quick-tests full-tests model lint synthesis verilator yosys clean
.SECONDARY:
.DELETE_ON_ERROR:

test: lint full synthesis

quick: quick-tests build/quick/top/Vmodel build/quick/units/Vmodel
	SAFE_MODELS="$(CURDIR)/build/quick" cargo test $(CARGO_FLAGS) --profile quick

full: full-tests build/full/top/Vmodel build/full/units/Vmodel
	SAFE_MODELS="$(CURDIR)/build/full" cargo test $(CARGO_FLAGS) -- --include-ignored

quick-tests:
	cargo test $(CARGO_FLAGS) --profile quick --no-run

full-tests:
	cargo test $(CARGO_FLAGS) --no-run

# The default accelerator, and the driver that runs it.
model: build/full/top/Vmodel
	cargo build $(CARGO_FLAGS)

# Every model is linted as it is built. This adds other values of the parameters.
lint: | verilator
	$(VERILATOR) --lint-only --top-module safe_top -GENGINES=1 -GBUTTERFLIES=1 -GPARTS=1 rtl/*.sv
	$(VERILATOR) --lint-only --top-module safe_top -GENGINES=1 -GBUTTERFLIES=8 -GPARTS=16 -GLOGN=13 rtl/*.sv

synthesis: build/netlist.json
	python3 area.py $<

build/netlist.json: synthesis.ys $(SOURCES) | yosys
	@mkdir -p build
	yosys -q -w 'Resizing cell port' -l build/synthesis.log -s $<

# Verilator's own makefile compiles some fifty files, and spends most of its time on their headers.
# Here they are two: what runs once, unoptimised, and what runs in every cycle.
build/%/Vmodel.mk: $(SOURCES) sim/safe_units.sv | verilator
	@rm -rf $(@D) && mkdir -p $(@D)
	$(VERILATOR) --cc --prefix Vmodel --Mdir $(@D) --top-module safe_$(*F) $($(*D)_$(*F)) \
		--x-assign fast --x-initial unique --output-split-cfuncs 500 rtl/*.sv $($(*F)_flags)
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
