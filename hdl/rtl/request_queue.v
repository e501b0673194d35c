// Accepts each sequence number once and in order, and holds up to 16 requests until they are run.
//
// A request has a slot of 256 bytes. A longer one runs on into the next slots, so it is accepted
// only while the queue is empty, and nothing is stored beside it. No frame can therefore change a
// request that has been accepted.
module request_queue (
    input wire clock,

    input wire [7:0] frame_data,
    input wire       frame_valid,
    input wire       frame_ended,
    input wire       frame_intact,

    // What the last intact frame asks for, if it was not accepted.
    output reg  [15:0] number = 0,
    output reg         asks_sync = 0,
    output reg         asks_again = 0,
    output reg         synced = 0,
    output reg  [15:0] accepted = 0,
    output reg  [15:0] completed = 0,

    // The oldest request, from its command byte on. `data` is good in every cycle of `waiting`.
    output reg         waiting = 0,
    output reg  [ 7:0] data,
    output wire [10:0] left,
    input  wire        take,
    input  wire        rewind,  // to the byte after the command
    input  wire        finish
);
  localparam [7:0] SYNC = 0;
  localparam [10:0] COMMAND_AT = 2, CRC_BYTES = 4, SLOT_BYTES = 256;

  reg [7:0] memory[0:4095];
  reg [10:0] ends[0:15];
  reg [10:0] received = 0, cursor = COMMAND_AT, request_end;
  reg is_sync = 0, spoilt = 0, long_held = 0;

  wire [4:0] held = accepted[4:0] - completed[4:0];
  wire room = !held[4] && !long_held && (received < SLOT_BYTES || held == 0);
  wire [10:0] next_cursor =
      !waiting ? COMMAND_AT : rewind ? COMMAND_AT + 11'd1 : cursor + {10'd0, take};
  wire [11:0] write_address = {accepted[3:0], 8'd0} + {1'b0, received};
  wire [11:0] read_address = {completed[3:0], 8'd0} + {1'b0, next_cursor};

  assign left = request_end - cursor;

  always @(posedge clock) begin
    {asks_sync, asks_again} <= 0;
    if (finish) long_held <= 0;
    if (frame_valid) begin
      if (received < COMMAND_AT) number <= {frame_data, number[15:8]};
      if (received == COMMAND_AT) is_sync <= frame_data == SYNC;
      if (room) memory[write_address] <= frame_data;
      if (!room || &received) spoilt <= 1;
      if (!(&received)) received <= received + 1;
    end
    if (frame_ended) begin
      {received, spoilt} <= 0;
      if (frame_intact && received > COMMAND_AT + CRC_BYTES) begin
        if (is_sync) {asks_sync, synced} <= 2'b11;
        // Until a sync, any request may be the retry of one that ran before the power failed.
        else if (!synced || spoilt || number != accepted) asks_again <= 1;
        else begin
          ends[accepted[3:0]] <= received - CRC_BYTES;
          long_held <= received > SLOT_BYTES;
          accepted <= accepted + 1;
        end
      end
    end

    cursor <= next_cursor;
    data <= memory[read_address];
    request_end <= ends[completed[3:0]];
    waiting <= held != 0 && !finish;
    if (finish) completed <= completed + 1;
  end
endmodule
