// The parameters of the ring Z[X] / (X^N + 1), and how its elements lie on a bus.
//
// A bus carries one coefficient a cycle, lowest first. In the full ring, a coefficient is WF bits:
// its residues modulo Q0, Q1 and the special prime QS, from the low end. In the base ring it is the
// first two. A ciphertext is b's coefficient below a's, and decrypts as b + a s.
`ifndef SAFE_RING_SVH
`define SAFE_RING_SVH

`define SAFE_Q0 64'h04_0800_0001  // 2^34 + 2^27 + 1
`define SAFE_Q1 64'h04_0008_0001  // 2^34 + 2^19 + 1
`define SAFE_QS 64'h40_0080_0001  // 2^38 + 2^23 + 1

`define SAFE_RING_PARAMETERS \
    /* verilator lint_off UNUSEDPARAM */ \
    parameter int LOGN = 12, \
    parameter logic [63:0] Q0 = `SAFE_Q0, \
    parameter logic [63:0] Q1 = `SAFE_Q1, \
    parameter logic [63:0] QS = `SAFE_QS, \
    localparam int N = 1 << LOGN, \
    localparam int W = $clog2(Q0), \
    localparam int WS = $clog2(QS), \
    localparam int WF = 2 * W + WS \
    /* verilator lint_on UNUSEDPARAM */

`define SAFE_RING .LOGN(LOGN), .Q0(Q0), .Q1(Q1), .QS(QS)

`define SAFE_PRIME(index) ((index) == 0 ? Q0 : (index) == 1 ? Q1 : QS)

// The cycles that safe_modmul takes, and its Montgomery radix in bits, for a `width`-bit factor.
`define SAFE_MUL_CYCLES(steps) (2 + 2 * (steps))
`define SAFE_RADIX_BITS(width, steps) (((width) + (steps) - 1) / (steps) * (steps))

`endif
