`include "safe_ring.svh"

// A coefficient of a base-ring ciphertext, or its negative, in one cycle.
module safe_negate #(
    `SAFE_RING_PARAMETERS
) (
    input  logic           clk,
    input  logic           enable,
    input  logic           negate,
    input  logic [4*W-1:0] in,
    output logic [4*W-1:0] out
);
  for (genvar r = 0; r < 4; r++) begin : residue
    localparam logic [63:0] Q = `SAFE_PRIME(r % 2);
    wire [W-1:0] x = in[r*W+:W];
    always_ff @(posedge clk) if (enable) out[r*W+:W] <= negate && x != 0 ? W'(Q) - x : x;
  end
endmodule
