// The transport of docs/uart.md: from a lossy line to requests that each run exactly once.
module link #(
    parameter CLOCKS_PER_BIT = 12
) (
    input  wire clock,
    input  wire rx,
    output wire tx,

    output wire        request_waiting,
    output wire [ 7:0] request_data,
    output wire [10:0] request_left,
    input  wire        request_take,
    input  wire        request_rewind,
    input  wire        put,
    input  wire [ 7:0] put_data,
    input  wire        finish,
    input  wire [ 2:0] code,
    input  wire        forget
);
  wire [7:0] rx_data, in_data, out_data, tx_data;
  wire rx_valid, in_valid, in_ended, in_intact, out_valid, out_last, out_ready, tx_valid, tx_ready;
  wire [15:0] number, accepted, completed;
  wire asks_sync, asks_again, synced;

  uart_receiver #(.CLOCKS_PER_BIT(CLOCKS_PER_BIT)) receiver (
      .clock(clock), .line(rx), .data(rx_data), .valid(rx_valid)
  );
  frame_receiver decoder (
      .clock(clock), .line_data(rx_data), .line_valid(rx_valid),
      .data(in_data), .valid(in_valid), .ended(in_ended), .intact(in_intact)
  );
  request_queue requests (
      .clock(clock),
      .frame_data(in_data), .frame_valid(in_valid), .frame_ended(in_ended),
      .frame_intact(in_intact),
      .number(number), .asks_sync(asks_sync), .asks_again(asks_again), .synced(synced),
      .accepted(accepted), .completed(completed),
      .waiting(request_waiting), .data(request_data), .left(request_left),
      .take(request_take), .rewind(request_rewind), .finish(finish)
  );
  reply_cache replies (
      .clock(clock),
      .number(number), .asks_sync(asks_sync), .asks_again(asks_again), .synced(synced),
      .accepted(accepted), .completed(completed),
      .put(put), .put_data(put_data), .finish(finish), .code(code), .forget(forget),
      .frame_data(out_data), .frame_valid(out_valid), .frame_last(out_last), .frame_ready(out_ready)
  );
  frame_sender encoder (
      .clock(clock), .data(out_data), .valid(out_valid), .last(out_last), .ready(out_ready),
      .line_data(tx_data), .line_valid(tx_valid), .line_ready(tx_ready)
  );
  uart_sender #(.CLOCKS_PER_BIT(CLOCKS_PER_BIT)) sender (
      .clock(clock), .data(tx_data), .valid(tx_valid), .ready(tx_ready), .line(tx)
  );
endmodule
