`include "safe_ring.svh"

// Rescale (ModSwitch): the nearest base-ring ciphertext to a quotient by the special prime, which is
// (x - centred(x mod QS)) / QS. The same multiplier then divides by 2^halvings modulo the base
// primes, since each level of PackLWEs will double the results.
module safe_rescale #(
    `SAFE_RING_PARAMETERS,
    parameter int MOST_HALVINGS = LOGN
) (
    input  logic            clk,
    input  logic            reset,
    input  logic [     3:0] halvings,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [2*WF-1:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [ 4*W-1:0] out_data
);
  `include "safe_constants.svh"

  // The difference is not reduced, so it is a bit wider than the special prime, and takes three steps.
  localparam int WIDE = WS + 1;
  localparam int STEPS = 3;

  logic enable;
  safe_stages #(.CYCLES(1 + `SAFE_MUL_CYCLES(STEPS))) stages (.*);

  for (genvar i = 0; i < 2; i++) begin : prime
    localparam logic [63:0] Q = `SAFE_PRIME(i);
    localparam logic [63:0] INVERSE = pow_mod(QS % Q, Q - 2, Q);
    // A multiple of Q that keeps the difference positive.
    localparam logic [63:0] BIAS = (QS / 2 / Q + 1) * Q;
    logic [W-1:0] factor;
    wire [W-1:0] factors[16];

    for (genvar h = 0; h < 16; h++) begin : halved
      localparam int BITS = `SAFE_RADIX_BITS(WIDE, STEPS) - (h > MOST_HALVINGS ? 0 : h);
      localparam logic [63:0] FACTOR = mul_mod(INVERSE, 64'd1 << BITS, Q);
      assign factors[h] = W'(FACTOR);
    end
    always_ff @(posedge clk) if (enable) factor <= factors[halvings];

    for (genvar p = 0; p < 2; p++) begin : poly
      wire [WS-1:0] special = in_data[p*WF+2*W+:WS];
      wire [WIDE-1:0] bias = special > WS'(QS / 2) ? WIDE'(BIAS + QS) : WIDE'(BIAS);
      logic [WIDE-1:0] difference;

      always_ff @(posedge clk)
        if (enable) difference <= WIDE'(in_data[p*WF+i*W+:W]) + bias - WIDE'(special);

      safe_modmul #(.Q(Q), .WB(WIDE), .STEPS(STEPS)) multiply (
          .clk, .enable, .a(factor), .b(difference), .out(out_data[(2*p+i)*W+:W])
      );
    end
  end
endmodule
