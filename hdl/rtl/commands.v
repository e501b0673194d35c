// Runs the requests of docs/uart.md, one at a time. Raw responses leave the chip only from here.
module commands (
    input wire clock,

    input  wire        request_waiting,
    input  wire [ 7:0] request_data,
    input  wire [10:0] request_left,
    output wire        request_take,
    output reg         put = 0,
    output reg  [ 7:0] put_data = 0,
    output wire        finish,
    output reg  [ 2:0] code = 0,
    output reg         forget = 0,

    input  wire       store_ready,
    input  wire       locked,
    input  wire       exhausted,
    input  wire [6:0] q,
    input  wire [6:0] fold,
    output reg        lock = 0,
    input  wire       lock_refused,
    output reg        exchange = 0,
    input  wire       exchanged,

    output reg  [63:0] challenge = 0,
    output reg  [ 7:0] xor_mask = 0,
    output reg         race = 0,
    input  wire        raced,
    input  wire [ 7:0] response,
    output reg         measure = 0,
    input  wire        measured,
    input  wire [15:0] count
);
  localparam [7:0] STATUS = 1, RACE = 2, MEASURE = 3, LOCK = 4, EXCHANGE = 5;
  localparam [2:0] OK = 0, UNKNOWN = 1, BAD_LENGTH = 2, LOCKED = 3, BAD_SETTINGS = 4, BAD_FLASH = 5;
  localparam [7:0] VERSION = 1, ELEMENTS = 64, CHAINS = 8;
  localparam [3:0] IDLE = 0, REPORT = 1, READ_MASK = 2, READ_CHALLENGE = 3, WAIT_RAW = 4;
  localparam [3:0] SEND_HIGH = 5, WAIT_LOCK = 6, WAIT_EXCHANGE = 7, FLUSH = 8, FINISH = 9;

  reg [3:0] state = IDLE;
  reg [2:0] step = 0;
  reg racing = 0;

  wire starting = state == IDLE && request_waiting && store_ready;
  wire [15:0] profile = locked ? {1'b0, fold, 1'b0, q} : 16'd0;
  wire [47:0] report = {profile, 6'd0, locked && exhausted, locked, CHAINS, ELEMENTS, VERSION};

  assign finish = state == FINISH;
  assign request_take =
      starting || state == READ_MASK || state == READ_CHALLENGE && request_left != 0;

  task fail(input [2:0] why);
    {state, code} <= {FLUSH, why};
  endtask

  // `request_left` counts the command byte too. A batch has at most 31 challenges.
  task begin_batch(input [2:0] spare_bytes, input [3:0] next);
    if (locked) fail(LOCKED);
    else if (request_left[2:0] != spare_bytes || request_left > 255) fail(BAD_LENGTH);
    else state <= next;
  endtask

  always @(posedge clock) begin
    {put, forget, lock, exchange, race, measure} <= 0;
    case (state)
      IDLE:
      if (starting) begin
        {code, step, racing} <= {OK, 3'd0, request_data == RACE};
        case (request_data)
          STATUS: if (request_left == 1) state <= REPORT; else fail(BAD_LENGTH);
          RACE: begin_batch(2, READ_MASK);
          MEASURE: begin_batch(1, READ_CHALLENGE);
          LOCK: if (locked) fail(LOCKED); else {state, lock} <= {WAIT_LOCK, 1'b1};
          EXCHANGE: {state, exchange} <= {WAIT_EXCHANGE, 1'b1};
          default: fail(UNKNOWN);
        endcase
      end
      REPORT: begin
        {put, put_data} <= {1'b1, report[8*step+:8]};
        step <= step + 1;
        if (step == 5) state <= FLUSH;
      end
      READ_MASK: {state, xor_mask} <= {READ_CHALLENGE, request_data};
      READ_CHALLENGE:
      if (request_left == 0) state <= FLUSH;
      else begin
        challenge <= {request_data, challenge[63:8]};
        step <= step + 1;
        if (step == 7) {state, race, measure} <= {WAIT_RAW, racing, !racing};
      end
      WAIT_RAW:
      if (raced) {state, put, put_data} <= {READ_CHALLENGE, 1'b1, response};
      else if (measured) {state, put, put_data} <= {SEND_HIGH, 1'b1, count[7:0]};
      SEND_HIGH: {state, put, put_data} <= {READ_CHALLENGE, 1'b1, count[15:8]};
      WAIT_LOCK:
      if (store_ready) begin
        {state, forget} <= {FLUSH, locked};
        code <= lock_refused ? BAD_SETTINGS : locked && !exhausted ? OK : BAD_FLASH;
      end
      WAIT_EXCHANGE: if (exchanged) state <= FLUSH;
      // Lets the last byte reach the cache.
      FLUSH: state <= FINISH;
      default: state <= IDLE;
    endcase
  end
endmodule
