// Keeps the last 16 replies and sends them, so that a repeated request is answered and not run.
module reply_cache (
    input wire clock,

    input wire [15:0] number,
    input wire        asks_sync,
    input wire        asks_again,
    input wire        synced,
    input wire [15:0] accepted,
    input wire [15:0] completed,

    // The reply to request `completed`.
    input wire       put,
    input wire [7:0] put_data,
    input wire       finish,
    input wire [2:0] code,
    // Drops all that is kept: replies from before the lock hold raw responses.
    input wire       forget,

    output wire [7:0] frame_data,
    output wire       frame_valid,
    output wire       frame_last,
    input  wire       frame_ready
);
  localparam [7:0] SYNCED = 8'h80, NOT_RUN = 8'h81, RESTARTED = 8'h82;
  localparam [1:0] SEARCH = 0, LOOK_UP = 1, FETCH = 2, OFFER = 3;
  localparam [10:0] HEADER_BYTES = 3;

  reg [7:0] memory[0:4095];
  reg [13:0] outcomes[0:15];  // each reply's code and length
  reg [15:0] kept = 0, due = 0;
  reg [10:0] written = 0;

  reg notice_due = 0;
  reg [7:0] notice_code = 0;
  reg [15:0] notice_number = 0;

  reg [1:0] state = SEARCH;
  reg [3:0] slot = 0;
  reg [39:0] header = 0;  // a notice is all header
  reg is_notice = 0;
  reg [10:0] position = 0, last_position = 0;
  reg [13:0] outcome;
  reg [7:0] stored;

  wire [15:0] newest = completed - 16'd1;
  wire [15:0] asked_age = newest - number;
  wire [3:0] slot_age = newest[3:0] - slot;
  wire [11:0] write_address = {completed[3:0], 8'd0} + {1'b0, written};
  wire [11:0] read_address = {slot, 8'd0} + {1'b0, position - HEADER_BYTES};

  assign frame_valid = state == OFFER;
  assign frame_last = position == last_position;
  assign frame_data = is_notice || position < HEADER_BYTES ? header[7:0] : stored;

  always @(posedge clock) begin
    stored <= memory[read_address];
    outcome <= outcomes[slot];
    case (state)
      SEARCH: begin
        position <= 0;
        is_notice <= notice_due;
        if (notice_due) begin
          header <= {accepted, notice_code, notice_number};
          last_position <= 4;
          notice_due <= 0;
          state <= FETCH;
        end else if (due[slot] && !finish) begin
          header[15:0] <= newest - {12'd0, slot_age};
          due[slot] <= 0;
          state <= LOOK_UP;
        end else if (due != 0) slot <= slot + 1;
      end
      LOOK_UP: begin
        header[23:16] <= {5'd0, outcome[13:11]};
        last_position <= outcome[10:0] + HEADER_BYTES - 1;
        state <= FETCH;
      end
      FETCH: state <= OFFER;
      OFFER:
      if (frame_ready) begin
        header <= header >> 8;
        position <= position + 1;
        state <= frame_last ? SEARCH : FETCH;
      end
    endcase

    if (asks_again && asked_age < 16 && kept[number[3:0]]) due[number[3:0]] <= 1;
    else if (asks_again || asks_sync) begin
      {notice_due, notice_number} <= {1'b1, number};
      notice_code <= asks_sync ? SYNCED : synced ? NOT_RUN : RESTARTED;
    end
    if (put) begin
      memory[write_address] <= put_data;
      written <= written + 1;
    end
    if (forget) kept <= 0;
    if (forget) due <= 0;
    if (finish) begin
      outcomes[completed[3:0]] <= {code, written};
      kept[completed[3:0]] <= 1;
      due[completed[3:0]] <= 1;
      written <= 0;
    end
  end
endmodule
