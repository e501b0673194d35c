// A steady reference: its jitter is counted with the loop's.
module reference_ring (
    input  wire enable,
    output reg  out = 0
);
  initial
    forever begin
      @(posedge enable);
      while (enable || out) #(scale::REFERENCE_PERIOD_PS / 2) out = enable && !out;
    end
endmodule
