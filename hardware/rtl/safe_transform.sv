`include "safe_ring.svh"

// The NTT or its inverse of POLYS polynomials of the full ring: three units in step.
module safe_transform #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4,
    parameter bit INVERSE = 0,
    parameter int POLYS = 1
) (
    input  logic                clk,
    input  logic                reset,
    input  logic                in_valid,
    output logic                in_ready,
    input  logic [POLYS*WF-1:0] in_data,
    output logic                out_valid,
    input  logic                out_ready,
    output logic [POLYS*WF-1:0] out_data
);
  logic [2:0] ready, valid;
  assign in_ready  = &ready;
  assign out_valid = &valid;

  for (genvar i = 0; i < 3; i++) begin : prime
    localparam logic [63:0] Q = `SAFE_PRIME(i);
    localparam int WQ = $clog2(Q);
    logic [POLYS*WQ-1:0] in, out;

    for (genvar p = 0; p < POLYS; p++) begin : poly
      assign in[p*WQ+:WQ] = in_data[p*WF+i*W+:WQ];
      assign out_data[p*WF+i*W+:WQ] = out[p*WQ+:WQ];
    end

    safe_ntt #(
        .LOGN(LOGN), .Q(Q), .BUTTERFLIES(BUTTERFLIES), .INVERSE(INVERSE), .POLYS(POLYS)
    ) ntt (
        .clk, .reset, .in_valid, .in_ready(ready[i]), .in_data(in),
        .out_valid(valid[i]), .out_ready, .out_data(out)
    );
  end
endmodule
