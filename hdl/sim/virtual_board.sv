// The chip as main.cpp sees it, with the probes that only a simulation has.
module virtual_board (
    input  wire clock,
    input  wire rx,
    output wire tx,
    output wire flash_select_n,
    output wire flash_sck,
    output wire flash_mosi,
    input  wire flash_miso,
    output wire busy
);
  // verilator lint_off PINCONNECTEMPTY
  puflab_chip #(.CLOCKS_PER_BIT(4), .WINDOW_LOG2(scale::WINDOW_LOG2)) chip (.locked(), .*);
  // verilator lint_on PINCONNECTEMPTY

  assign busy = chip.request_waiting || !chip.store_ready;

  // `+trace=FILE` lists every measurement: its challenge, its result, and for the loop the length
  // that the model gave each of the two windows.
  int  trace = 0;
  real first_window;

  initial begin
    string path;
    if ($value$plusargs("trace=%s", path) != 0) begin
      trace = $fopen(path, "w");
      if (trace == 0) $fatal(1, "cannot write %s", path);
    end
  end

  always @(posedge clock)
    if (trace != 0) begin
      if (!chip.counter.second_half) first_window <= chip.counter.loop.ticks;
      if (chip.raced) $fdisplay(trace, "race %h %0d", chip.raw_challenge, chip.response);
      if (chip.measured)
        $fdisplay(trace, "loop %h %0d %f %f", ~chip.counter.selects, chip.counter.count,
                  first_window, chip.counter.loop.ticks);
      if (chip.finish) $fflush(trace);
    end
endmodule
