// Two edges race through 64 switches. Challenge bit i crosses them at stage i.
module arbiter_chain #(
    // verilator lint_off UNUSEDPARAM
    parameter INDEX = 0  // tells the chains apart in the behavioural model
    // verilator lint_on UNUSEDPARAM
) (
    input  wire        launch,
    input  wire [63:0] challenge,
    output reg         winner = 0   // 1 if the upper edge came first
);
  wire [64:0] up, down;

  assign {up[0], down[0]} = {launch, launch};

  genvar index;
  generate
    for (index = 0; index < 64; index = index + 1) begin : stages
      delay_cell upper (.a(up[index]), .b(down[index]), .select(challenge[index]), .y(up[index+1]));
      delay_cell lower (
          .a(down[index]), .b(up[index]), .select(challenge[index]), .y(down[index+1])
      );
    end
  endgenerate

  always @(posedge down[64]) winner <= up[64];
endmodule
