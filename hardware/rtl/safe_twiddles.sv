`include "safe_ring.svh"

// The twiddle ROM, with a bank for each butterfly. It answers in two cycles.
//
// Butterfly j of stage s takes entry 2^s + (j mod 2^s) of the root's powers in bit-reversed order.
// Entry i lies in bank i mod BUTTERFLIES. The stages with fewer entries than banks are exceptions:
// the last of them takes row 0, and those before it are constants.
module safe_twiddles #(
    parameter int LOGN = 12,
    parameter logic [63:0] Q = `SAFE_Q0,
    parameter int BUTTERFLIES = 4,
    parameter bit INVERSE = 0,
    localparam int W = $clog2(Q),
    localparam int LOGB = $clog2(BUTTERFLIES)
) (
    input  logic                     clk,
    input  logic                     enable,
    input  logic [              3:0] stage,
    input  logic [    LOGN-LOGB-2:0] group,
    output logic [BUTTERFLIES*W-1:0] twiddles
);
  `include "safe_constants.svh"

  // The same root of order 2N as the `ring` crate's: a power of the least non-square.
  function automatic logic [63:0] root_of_unity(input logic [63:0] q);
    logic [63:0] candidate;
    candidate = 2;
    while (pow_mod(candidate, q >> 1, q) == 1) candidate = candidate + 1;
    root_of_unity = pow_mod(candidate, q >> (LOGN + 1), q);
  endfunction

  localparam logic [63:0] PSI = root_of_unity(Q);
  localparam logic [63:0] ROOT = INVERSE ? pow_mod(PSI, (64'd2 << LOGN) - 1, Q) : PSI;
  localparam logic [63:0] SCALE = (64'd1 << (`SAFE_RADIX_BITS(W, 2) - 32'(INVERSE))) % Q;

  // An entry is the product of one for the low bits of its index and one for the high bits, which
  // spares the tools an exponentiation for each.
  localparam int HALF = (LOGN + 1) / 2;
  localparam int FACTORS = 1 << HALF;

  function automatic logic [64*FACTORS-1:0] factors(input logic [63:0] first, input int from);
    logic [63:0] factor;
    factors = (64 * FACTORS)'(first);
    for (int b = 0; b < HALF && from + b < LOGN; b++) begin
      factor = pow_mod(ROOT, 64'd1 << (LOGN - 1 - from - b), Q);
      for (int i = 0; i < 1 << b; i++)
        factors[64*(i+(1<<b))+:64] = mul_mod(factors[64*i+:64], factor, Q);
    end
  endfunction

  localparam logic [64*FACTORS-1:0] LOWS = factors(SCALE, 0);
  localparam logic [64*FACTORS-1:0] HIGHS = factors(1, HALF);
  localparam int ROW = LOGN - LOGB;

  wire [ROW-1:0] first_row = ROW'((32'd1 << stage) >> LOGB);
  wire [ROW-1:0] row = first_row == 0 ? '0 : first_row | {1'b0, group} & (first_row - 1);
  /* verilator lint_off UNUSEDSIGNAL */
  logic [3:0] late_stage;  // of no use to two butterflies or fewer
  /* verilator lint_on UNUSEDSIGNAL */
  always_ff @(posedge clk) if (enable) late_stage <= stage;

  for (genvar bank = 0; bank < BUTTERFLIES; bank++) begin : banks
    localparam int SPARE = BUTTERFLIES / 2 + bank % ((BUTTERFLIES + 1) / 2);
    logic [W-1:0] rom[1<<ROW];
    logic [W-1:0] entry, twiddle;

    initial begin
      rom[0] = LOWS[64*SPARE+:W];
      for (int i = BUTTERFLIES + bank; i < 1 << LOGN; i += BUTTERFLIES)
        rom[i/BUTTERFLIES] =
            W'({64'd0, LOWS[64*(i%FACTORS)+:64]} * {64'd0, HIGHS[64*(i/FACTORS)+:64]} % {64'd0, Q});
    end

    always_ff @(posedge clk)
      if (enable) begin
        entry   <= rom[row];
        twiddle <= entry;
        for (int s = 0; s < LOGB - 1; s++)
          if (late_stage == 4'(s)) twiddle <= LOWS[64*((1<<s)+bank%(1<<s))+:W];
      end

    assign twiddles[bank*W+:W] = twiddle;
  end
endmodule
