// The loop: 64 elements, each two paths and a choice between them, closed by an inverting gate.
// It rests low, and rises half a period after `enable`.
module loop_ring (
    input  wire        enable,
    input  wire [63:0] selects,
    output wire        out
);
  wire [64:0] node;
  // verilator lint_on UNOPTFLAT

  delay_cell #(.INVERT(1)) gate (.a(1'b0), .b(node[64]), .select(enable), .y(node[0]));
  clock_buffer buffer (.in(!node[64]), .out(out));

  genvar index;
  generate
    for (index = 0; index < 64; index = index + 1) begin : elements
      wire upper_out, lower_out;
      delay_cell upper (.a(node[index]), .b(1'b0), .select(1'b0), .y(upper_out));
      delay_cell lower (.a(node[index]), .b(1'b0), .select(1'b0), .y(lower_out));
      delay_cell choice (.a(upper_out), .b(lower_out), .select(selects[index]), .y(node[index+1]));
    end
  endgenerate
endmodule
