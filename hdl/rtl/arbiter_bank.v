// Eight arbiter chains that race on one challenge.
module arbiter_bank (
    input  wire        clock,
    input  wire        start,
    input  wire [63:0] challenge,  // holds still until `done`
    input  wire [ 7:0] xor_mask,   // the chains to XOR into bit 0; none gives each chain's own bit
    output reg  [ 7:0] response = 0,
    output reg         done = 0
);
  // 16 cycles for the challenge to settle, 16 for the race, and 16 for the chains to empty.
  reg [5:0] timer = 0;
  reg launch = 0;
  wire [7:0] winners;
  (* ASYNC_REG = "TRUE" *) reg [7:0] sampled = 0, settled = 0;

  genvar index;
  generate
    for (index = 0; index < 8; index = index + 1) begin : chains
      arbiter_chain #(.INDEX(index)) chain (
          .launch(launch), .challenge(challenge), .winner(winners[index])
      );
    end
  endgenerate

  always @(posedge clock) begin
    {settled, sampled} <= {sampled, winners};
    launch <= timer[4];
    done <= timer == 47;
    if (timer == 31) response <= xor_mask == 0 ? settled : {7'd0, ^(settled & xor_mask)};
    if (timer == 47) timer <= 0;
    else if (start || timer != 0) timer <= timer + 1;
  end
endmodule
