`include "safe_ring.svh"

// a + b or a - b modulo Q, in one cycle.
module safe_modadd #(
    parameter logic [63:0] Q = `SAFE_Q0,
    parameter bit SUBTRACT = 0,
    localparam int W = $clog2(Q)
) (
    input  logic         clk,
    input  logic         enable,
    input  logic [W-1:0] a,
    input  logic [W-1:0] b,
    output logic [W-1:0] out
);
  if (SUBTRACT) begin : subtract
    wire [W:0] difference = {1'b0, a} - {1'b0, b};
    always_ff @(posedge clk) if (enable) out <= difference[W-1:0] + (difference[W] ? W'(Q) : '0);
  end else begin : add
    wire [W:0] sum = {1'b0, a} + {1'b0, b};
    wire [W:0] excess = sum - (W + 1)'(Q);
    always_ff @(posedge clk) if (enable) out <= excess[W-1:0] + (excess[W] ? W'(Q) : '0);
  end
endmodule
