// The delay cell with no vendor's primitive: 1 ns, give or take 10% by the cell's name.
module delay_cell #(
    parameter [0:0] INVERT = 0
) (
    input  wire a,
    input  wire b,
    input  wire select,
    output reg  y = 0
);
  int delay_ps;

  initial begin
    string name;
    bit [63:0] hash;
    name = $sformatf("%m");
    hash = 0;
    for (int index = 0; index < name.len(); index++) hash = variation::mix(hash + 64'(name[index]));
    delay_ps = 900 + int'(hash % 201);
  end

  initial
    forever begin
      wait (y != ((select ? b : a) ^ INVERT));
      #(delay_ps) y = (select ? b : a) ^ INVERT;
    end
endmodule
