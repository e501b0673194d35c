// The block function of RFC 8439 with 8 rounds. Inputs must hold still from `start` to `done`.
//
// Each row of the state is a ring of four words. One quarter-round works on the rings' first words
// as they turn, and turning the rows against each other swaps columns for diagonals.
module chacha8 (
    input  wire         clock,
    input  wire         start,
    input  wire [255:0] key,
    input  wire [ 31:0] counter,
    input  wire [ 95:0] nonce,
    output wire [511:0] block,
    output reg          done = 0
);
  localparam [127:0] SIGMA = 128'h6b206574_79622d32_3320646e_61707865;
  localparam [2:0] IDLE = 0, LOAD = 1, MIX = 2, TURN = 3, ADD = 4;

  reg [127:0] a = 0, b = 0, c = 0, d = 0;
  reg [2:0] state = IDLE, round = 0;
  reg [1:0] column = 0;

  assign block = {d, c, b, a};

  function [127:0] quarter_round(input [127:0] words);
    reg [31:0] w, x, y, z;
    begin
      {z, y, x, w} = words;
      w = w + x; z = z ^ w; z = {z[15:0], z[31:16]};
      y = y + z; x = x ^ y; x = {x[19:0], x[31:20]};
      w = w + x; z = z ^ w; z = {z[23:0], z[31:24]};
      y = y + z; x = x ^ y; x = {x[24:0], x[31:25]};
      quarter_round = {z, y, x, w};
    end
  endfunction

  // What enters the four rings, given what leaves them.
  function [127:0] entering(input [127:0] leaving);
    reg [127:0] tail, kept;
    begin
      tail = {nonce, counter};
      kept = state == LOAD ? 128'd0 : leaving;
      if (state == MIX) entering = quarter_round(leaving);
      else if (state == TURN) entering = leaving;
      else
        entering = {
          kept[127:96] + tail[32*column+:32],
          kept[95:64] + key[128+32*column+:32],
          kept[63:32] + key[32*column+:32],
          kept[31:0] + SIGMA[32*column+:32]
        };
    end
  endfunction

  // Row r turns r places before a diagonal round, and 4 - r more after it.
  function turns(input [1:0] row);
    turns = state != TURN || column < (round[0] ? 2'd0 - row : row);
  endfunction

  always @(posedge clock) begin
    done <= 0;
    if (state == IDLE) begin
      if (start) state <= LOAD;
    end else begin : step
      reg [127:0] words;
      words = entering({d[31:0], c[31:0], b[31:0], a[31:0]});
      if (turns(0)) a <= {words[31:0], a[127:32]};
      if (turns(1)) b <= {words[63:32], b[127:32]};
      if (turns(2)) c <= {words[95:64], c[127:32]};
      if (turns(3)) d <= {words[127:96], d[127:32]};
      column <= column + 1;
      if (column == 3)
        case (state)
          LOAD: state <= MIX;
          MIX: state <= TURN;
          TURN: {state, round} <= {round == 7 ? ADD : MIX, round + 3'd1};
          default: {state, done} <= {IDLE, 1'b1};
        endcase
    end
  end
endmodule
