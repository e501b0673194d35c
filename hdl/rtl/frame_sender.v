// Appends the CRC to a frame and encodes it in COBS, one run of non-zero bytes at a time.
module frame_sender (
    input  wire       clock,
    input  wire [7:0] data,
    input  wire       valid,
    input  wire       last,
    output wire       ready,
    output wire [7:0] line_data,
    output wire       line_valid,
    input  wire       line_ready
);
  localparam [1:0] COLLECT = 0, CODE = 1, RUN = 2, DELIMIT = 3;

  reg [1:0] state = COLLECT;
  reg [7:0] run[0:255];
  reg [7:0] run_byte, run_length = 0, run_sent = 0;
  // Counts the four bytes of the CRC, then the zero that COBS imagines at the end.
  reg [2:0] trailer = 0;
  wire [31:0] remainder;

  wire [31:0] check = ~remainder;
  wire [1:0] check_index = trailer[1:0] - 2'd1;
  wire [7:0] next = trailer == 0 ? data : trailer == 5 ? 8'd0 : check[8*check_index+:8];
  wire collecting = state == COLLECT && (valid || trailer != 0);

  assign ready = state == COLLECT && trailer == 0;
  assign line_valid = state == CODE || state == DELIMIT || state == RUN && run_sent != run_length;
  assign line_data = state == CODE ? run_length + 8'd1 : state == RUN ? run_byte : 8'd0;

  crc32 crc (
      .clock(clock), .clear(state == DELIMIT), .put(valid && ready), .data(data),
      .remainder(remainder)
  );

  always @(posedge clock) begin
    if (collecting) run[run_length] <= next;
    // A byte lasts many cycles on the line, so this is always in time.
    run_byte <= run[run_sent];
    case (state)
      COLLECT:
      if (collecting) begin
        if (trailer != 0 || last) trailer <= trailer + 1;
        if (next != 0) run_length <= run_length + 1;
        if (next == 0 || run_length == 253) state <= CODE;
      end
      CODE: if (line_ready) state <= RUN;
      RUN:
      if (run_sent == run_length) begin
        {run_sent, run_length} <= 0;
        state <= trailer == 6 ? DELIMIT : COLLECT;
      end else if (line_ready) run_sent <= run_sent + 1;
      DELIMIT: if (line_ready) {state, trailer} <= {COLLECT, 3'd0};
    endcase
  end
endmodule
