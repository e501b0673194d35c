// The CRC-32 of Ethernet and zlib, a byte at a time, before its last inversion.
module crc32 (
    input  wire        clock,
    input  wire        clear,
    input  wire        put,
    input  wire [ 7:0] data,
    output reg  [31:0] remainder = ~32'd0
);
  function [31:0] divide(input [31:0] value);
    integer step;
    begin
      divide = value;
      for (step = 0; step < 8; step = step + 1)
        divide = divide >> 1 ^ 32'hedb88320 & {32{divide[0]}};
    end
  endfunction

  always @(posedge clock)
    if (clear) remainder <= ~32'd0;
    else if (put) remainder <= divide(remainder ^ {24'd0, data});
endmodule
