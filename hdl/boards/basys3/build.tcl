# vivado -mode batch -source hdl/boards/basys3/build.tcl
# Writes puflab-basys3.bit to the working directory.
set board [file dirname [file normalize [info script]]]
read_verilog [glob $board/../../rtl/*.v $board/../../cells/*.v $board/*.v]
read_xdc $board/pins.xdc
synth_design -top top -part xc7a35tcpg236-1

# Each structure runs up a column of slices, with the two paths of a stage side by side.
set cells [get_cells -hierarchical -filter {NAME =~ */delay_lut}]
if {[llength $cells] != 1230} { error "synthesis kept [llength $cells] of the 1230 delay cells" }
foreach cell $cells {
    set numbers [regexp -all -inline {\d+} $cell]
    set first [lindex $numbers 0]
    regexp {(\w+)/delay_lut$} $cell -> role
    set path [lsearch {upper lower choice gate} $role]
    if {[string match */arbiters/* $cell]} {
        set column $first
        set height [expr {2 * [lindex $numbers 1] + $path}]
    } elseif {[string match */reference/* $cell]} {
        set column 9
        set height [expr {$role eq "gate" ? 0 : $first + 1}]
    } else {
        set column 8
        set height [expr {$role eq "gate" ? 3 : 4 * $first + $path}]
    }
    set_property BEL [lindex {A6LUT B6LUT C6LUT D6LUT} [expr {$height % 4}]] $cell
    set_property LOC SLICE_X${column}Y[expr {$height / 4}] $cell
}

opt_design
place_design
route_design
report_timing_summary
write_bitstream -force puflab-basys3.bit
