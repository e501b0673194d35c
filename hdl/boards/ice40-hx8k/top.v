// Lattice's iCE40-HX8K breakout board: 12 MHz, and 1 Mbaud on its second USB serial port.
module top (
    input  wire clock,
    input  wire rx,
    output wire tx,
    output wire locked,
    output wire flash_select_n,
    output wire flash_sck,
    output wire flash_mosi,
    input  wire flash_miso
);
  puflab_chip #(.CLOCKS_PER_BIT(12)) chip (
      .clock(clock), .rx(rx), .tx(tx), .locked(locked),
      .flash_select_n(flash_select_n), .flash_sck(flash_sck), .flash_mosi(flash_mosi),
      .flash_miso(flash_miso)
  );
endmodule
