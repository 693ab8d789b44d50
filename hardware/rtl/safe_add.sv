`include "safe_ring.svh"

// ModAdd: the sum or difference of two ciphertexts' coefficients over the first PRIMES primes, in
// one cycle.
module safe_add #(
    `SAFE_RING_PARAMETERS,
    parameter int PRIMES = 2,
    parameter bit SUBTRACT = 0,
    localparam int POLY = PRIMES == 2 ? 2 * W : WF
) (
    input  logic              clk,
    input  logic              enable,
    input  logic [2*POLY-1:0] a,
    input  logic [2*POLY-1:0] b,
    output logic [2*POLY-1:0] out
);
  for (genvar r = 0; r < 2 * PRIMES; r++) begin : residue
    localparam logic [63:0] Q = `SAFE_PRIME(r % PRIMES);
    localparam int WQ = $clog2(Q);
    localparam int AT = r / PRIMES * POLY + r % PRIMES * W;
    safe_modadd #(.Q(Q), .SUBTRACT(SUBTRACT)) add (
        .clk, .enable, .a(a[AT+:WQ]), .b(b[AT+:WQ]), .out(out[AT+:WQ])
    );
  end
endmodule
