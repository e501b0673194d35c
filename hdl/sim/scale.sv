// The simulated window is short, and the variation large, so that few edges make a count.
package scale;
  localparam int WINDOW_LOG2 = 1;
  localparam int REFERENCE_PERIOD_PS = 2000;
endpackage
