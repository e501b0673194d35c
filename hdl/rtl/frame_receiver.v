// Undoes COBS and checks the CRC. A frame's bytes, CRC included, come out before its verdict.
module frame_receiver (
    input  wire       clock,
    input  wire [7:0] line_data,
    input  wire       line_valid,
    output reg  [7:0] data = 0,
    output reg        valid = 0,
    output reg        ended = 0,
    output reg        intact = 0   // goes with `ended`
);
  // What any message leaves when its own CRC follows it.
  localparam [31:0] RESIDUE = 32'hdebb20e3;

  reg  [ 7:0] run_left = 0;
  reg         zero_follows = 0;
  wire [31:0] remainder;

  crc32 crc (.clock(clock), .clear(ended), .put(valid), .data(data), .remainder(remainder));

  always @(posedge clock) begin
    {valid, ended} <= 0;
    if (line_valid) begin
      if (line_data == 0) begin
        ended <= 1;
        intact <= run_left == 0 && remainder == RESIDUE;
        {run_left, zero_follows} <= 0;
      end else if (run_left == 0) begin
        {valid, data} <= {zero_follows, 8'd0};
        run_left <= line_data - 1;
        zero_follows <= line_data != 255;
      end else begin
        {valid, data} <= {1'b1, line_data};
        run_left <= run_left - 1;
      end
    end
  end
endmodule
