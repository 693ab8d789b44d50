`include "safe_ring.svh"

// a b / R modulo Q = 2^HIGH + 2^LOW + 1, for a below Q and any b. R is 2^SAFE_RADIX_BITS(WB, STEPS).
//
// This is Montgomery's reduction, a digit of b at a time. Q is 1 modulo a digit's radix, so the
// multiple of Q that clears a sum's low digit is that digit itself, and it takes two additions and
// no multiplier. The total is (a b - m Q) / R for some m below R, so it lies within (-Q, Q), as does
// each step's.
module safe_modmul #(
    parameter logic [63:0] Q = `SAFE_Q0,
    parameter int WB = $clog2(Q),
    parameter int STEPS = 2,
    localparam int W = $clog2(Q)
) (
    input  logic          clk,
    input  logic          enable,
    input  logic [ W-1:0] a,
    input  logic [WB-1:0] b,
    output logic [ W-1:0] out
);
  localparam int HIGH = W - 1;
  localparam int LOW = $clog2(Q - (64'd1 << HIGH) - 1);
  localparam int DIGIT = `SAFE_RADIX_BITS(WB, STEPS) / STEPS;
  // `a` is cut in three for the narrow port of a DSP slice, which takes 17 unsigned bits.
  localparam int SLICE = 17;
  localparam int TOP = W - 2 * SLICE;
  localparam int ROW = W + DIGIT;

  if (Q != (64'd1 << HIGH) + (64'd1 << LOW) + 1 || DIGIT > LOW || TOP < 1) begin : unfit
    $error("a prime must be 2^h + 2^l + 1, with h at least 34 and l above h / 2");
  end

  wire [STEPS*DIGIT-1:0] digits = (STEPS * DIGIT)'(b);

  for (genvar k = 0; k < STEPS; k++) begin : step
    wire [DIGIT-1:0] digit = digits[k*DIGIT+:DIGIT];
    logic [SLICE+DIGIT-1:0] low, middle;
    logic [TOP+DIGIT-1:0] top;
    logic [ROW-1:0] row;
    logic [ROW:0] sum;
    logic [W:0] total;

    wire [SLICE+DIGIT-1:0] with_low = middle + (SLICE + DIGIT)'(low[SLICE+:DIGIT]);
    wire [TOP+DIGIT-1:0] with_middle = top + (TOP + DIGIT)'(with_low[SLICE+:DIGIT]);
    // The low digit times (Q - 1) / 2^LOW.
    wire [DIGIT-1:0] m = sum[DIGIT-1:0];
    wire [DIGIT+W-LOW-1:0] multiple = {1'b0, m, (HIGH - LOW)'(0)} + (DIGIT + W - LOW)'(m);

    always_ff @(posedge clk)
      if (enable) begin
        low <= a[0+:SLICE] * digit;
        middle <= a[SLICE+:SLICE] * digit;
        top <= a[2*SLICE+:TOP] * digit;
        row <= {with_middle, with_low[SLICE-1:0], low[SLICE-1:0]};
        total <= sum[ROW:DIGIT] - ((W + 1)'(multiple) << (LOW - DIGIT));
      end

    if (k == 0) begin : first
      assign sum = {1'b0, row};
    end else begin : later
      logic [ROW-1:0] late_row;
      wire  [    W:0] so_far = step[k-1].total;
      safe_delay #(.WIDTH(ROW), .CYCLES(2 * k - 1)) delay (.clk, .enable, .in(row), .out(late_row));
      always_ff @(posedge clk) if (enable) sum <= {1'b0, late_row} + {{DIGIT{so_far[W]}}, so_far};
    end
  end

  wire [W:0] result = step[STEPS-1].total;
  always_ff @(posedge clk) if (enable) out <= result[W-1:0] + (result[W] ? W'(Q) : '0);
endmodule
