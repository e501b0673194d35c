# The Verilog's targets, for the Makefile at the top. docs/boards.md describes them.

HDL_OUT := target/hdl
VIRTUAL_BOARD := $(HDL_OUT)/virtual-board
RTL := $(wildcard hdl/rtl/*.v)
CELLS := $(wildcard hdl/cells/*.v)
PACKAGES := hdl/sim/scale.sv hdl/sim/variation.sv
MODELS := $(PACKAGES) $(filter-out $(PACKAGES),$(wildcard hdl/sim/*.sv))
CELL_TEST := hdl/sim/variation.sv $(wildcard hdl/sim/cells/*.sv) hdl/rtl/loop_counter.v $(CELLS)
VERILATOR := verilator -Wall --timescale 1ps/1ps
# 8 chains of 128, the loop's 193 and the reference's 13.
KEPT := select -assert-count 1230 c:*.delay_lut

need = @command -v $(1) >/dev/null || { echo "$(1) is missing; on Debian: apt-get install $(2)" >&2; exit 1; }

.PHONY: board lint-hdl test-cells synth

board: all $(VIRTUAL_BOARD)
	@$(VIRTUAL_BOARD) $(BOARD)

$(VIRTUAL_BOARD): $(RTL) $(MODELS) $(wildcard hdl/sim/*pp)
	$(call need,verilator,verilator)
	@mkdir -p $(HDL_OUT)
	$(VERILATOR) --cc --exe --build -j 2 --timing -O3 --x-assign fast --x-initial fast \
	    --top-module virtual_board --Mdir $(HDL_OUT)/verilated -o $(abspath $@) -LDFLAGS -lutil \
	    -MAKEFLAGS 'OPT_FAST=-O2 OPT_GLOBAL=-O1' $(MODELS) $(RTL) $(abspath hdl/sim/main.cpp) >/dev/null

lint-hdl:
	$(call need,verilator,verilator)
	$(VERILATOR) --lint-only --timing --top-module virtual_board $(MODELS) $(RTL)
	$(VERILATOR) --lint-only --timing --top-module puflab_chip $(RTL) $(CELLS) \
	    hdl/sim/variation.sv hdl/sim/cells/delay_cell.sv hdl/sim/cells/clock_buffer.sv
	$(VERILATOR) --lint-only --timing --top-module cells_test $(CELL_TEST)

test-cells:
	$(call need,verilator,verilator)
	@mkdir -p $(HDL_OUT)
	$(VERILATOR) --binary -MAKEFLAGS 'OPT_FAST=-O0 OPT_GLOBAL=-O1' \
	    --top-module cells_test --Mdir $(HDL_OUT)/cells $(CELL_TEST) >/dev/null
	$(HDL_OUT)/cells/Vcells_test

synth: $(HDL_OUT)/ice40-hx8k.bin $(HDL_OUT)/basys3.txt
	@grep -E 'ICESTORM_(LC|RAM):' $(HDL_OUT)/ice40-hx8k.log
	@grep "Max frequency for clock *'clock" $(HDL_OUT)/ice40-hx8k.log | tail -1
	@cat $(HDL_OUT)/basys3.txt

$(HDL_OUT)/ice40-hx8k.json: $(RTL) $(CELLS) $(wildcard hdl/boards/ice40-hx8k/*.v)
	$(call need,yosys,yosys)
	@mkdir -p $(HDL_OUT)
	yosys -q -p 'synth_ice40 -top top; $(KEPT); write_json $@' $^

$(HDL_OUT)/ice40-hx8k.bin: $(HDL_OUT)/ice40-hx8k.json $(addprefix hdl/boards/ice40-hx8k/,pins.pcf place.py)
	$(call need,nextpnr-ice40,nextpnr-ice40)
	$(call need,icepack,fpga-icestorm)
	nextpnr-ice40 -q --hx8k --package ct256 --ignore-loops --json $< \
	    --pcf $(word 2,$^) --pre-pack $(word 3,$^) --asc $(@:.bin=.asc) --log $(@:.bin=.log)
	icepack $(@:.bin=.asc) $@

$(HDL_OUT)/basys3.txt: $(RTL) $(CELLS) $(wildcard hdl/boards/basys3/*.v)
	$(call need,yosys,yosys)
	@mkdir -p $(HDL_OUT)
	yosys -q -p 'synth_xilinx -flatten -top top; $(KEPT); tee -q -o $@ stat -tech xilinx' $^
