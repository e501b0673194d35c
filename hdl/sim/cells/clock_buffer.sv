// A simulated clock has no skew.
module clock_buffer (
    input  wire in,
    output wire out
);
  assign out = in;
endmodule
