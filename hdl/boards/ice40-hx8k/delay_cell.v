// One look-up table that the tools may not merge or remove: y = (select ? b : a) ^ INVERT.
module delay_cell #(
    parameter [0:0] INVERT = 0
) (
    input  wire a,
    input  wire b,
    input  wire select,
    output wire y
);
  (* keep *)
  SB_LUT4 #(.LUT_INIT(16'hcaca ^ {16{INVERT}})) delay_lut (
      .I0(a), .I1(b), .I2(select), .I3(1'b0), .O(y)
  );
endmodule
