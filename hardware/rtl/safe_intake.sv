`include "safe_ring.svh"

// Turns a beat of six 40-bit lanes into a full-ring ciphertext's evaluation, times the Montgomery
// radix, SAFE_MUL_CYCLES(2) cycles later. It says at once whether all of the beat is in range.
module safe_intake #(
    `SAFE_RING_PARAMETERS
) (
    input  logic            clk,
    input  logic            enable,
    input  logic [   255:0] beat,
    output logic            in_range,
    output logic [2*WF-1:0] out
);
  `include "safe_constants.svh"

  logic [5:0] reduced;
  assign in_range = &reduced && beat[255:240] == 0;

  for (genvar r = 0; r < 6; r++) begin : residue
    localparam logic [63:0] Q = `SAFE_PRIME(r % 3);
    localparam int WQ = $clog2(Q);
    localparam logic [63:0] RADIX = 64'd1 << `SAFE_RADIX_BITS(WQ, 2);
    localparam logic [63:0] SQUARE = mul_mod(RADIX, RADIX, Q);

    assign reduced[r] = beat[40*r+:40] < 40'(Q);
    safe_modmul #(.Q(Q)) multiply (
        .clk, .enable, .a(WQ'(SQUARE)), .b(beat[40*r+:WQ]), .out(out[r/3*WF+r%3*W+:WQ])
    );
  end
endmodule
