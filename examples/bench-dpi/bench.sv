// Checks a stage-by-stage arbiter chain against a simulated PUF, over DPI. With +stuck=N, stage N
// ignores its challenge bit, and the bench must fail.
//
// Build with: verilator --cc --exe --main --build bench.sv $PWD/golden.cpp \
//     -CFLAGS "-std=c++17 $(pkg-config --cflags puflab)" -LDFLAGS "$(pkg-config --libs puflab)"

module bench;
  import "DPI-C" function chandle golden_open(string name);
  import "DPI-C" function real golden_weight(chandle puf, int stage);
  import "DPI-C" function bit golden_response(chandle puf, longint unsigned challenge);
  import "DPI-C" function void golden_close(chandle puf);

  localparam int Stages = 64;
  localparam int Trials = 10000;

  real skew[Stages+1];
  int stuck = -1;

  // The design under test. Each stage adds its skew, and then swaps the two paths if its bit is 1.
  function automatic bit race(bit [Stages-1:0] challenge);
    real lead = 0;
    for (int stage = 0; stage < Stages; stage++) begin
      lead += skew[stage];
      if (challenge[stage] && stage != stuck) lead = -lead;
    end
    return lead + skew[Stages] < 0;
  endfunction

  initial begin
    automatic chandle puf = golden_open("arbiter:n=64,seed=7");
    automatic int mismatches = 0;
    void'($value$plusargs("stuck=%d", stuck));
    foreach (skew[stage]) skew[stage] = golden_weight(puf, stage);
    repeat (Trials) begin
      automatic bit [Stages-1:0] challenge = {$urandom, $urandom};
      if (race(challenge) != golden_response(puf, challenge)) mismatches++;
    end
    golden_close(puf);
    $display("%0d mismatches in %0d challenges", mismatches, Trials);
    if (mismatches != 0) $fatal(1, "the design differs from its golden model");
    $finish;
  end
endmodule
