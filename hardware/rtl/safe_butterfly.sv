`include "safe_ring.svh"

// (x + w y, x - w y), or for the inverse ((x + y) / 2, w (x - y)), a cycle later than a product.
// The twiddle w comes times the Montgomery radix. Halving at each stage scales the inverse by 1 / N.
module safe_butterfly #(
    parameter logic [63:0] Q = `SAFE_Q0,
    parameter bit INVERSE = 0,
    localparam int W = $clog2(Q)
) (
    input  logic         clk,
    input  logic         enable,
    input  logic [W-1:0] x,
    input  logic [W-1:0] y,
    input  logic [W-1:0] w,
    output logic [W-1:0] out_x,
    output logic [W-1:0] out_y
);
  localparam int MUL = `SAFE_MUL_CYCLES(2);

  if (INVERSE) begin : gentleman_sande
    logic [W-1:0] sum, difference, half, late_w;
    safe_modadd #(.Q(Q)) add (.clk, .enable, .a(x), .b(y), .out(sum));
    safe_modadd #(.Q(Q), .SUBTRACT(1)) subtract (.clk, .enable, .a(x), .b(y), .out(difference));
    safe_modmul #(.Q(Q)) multiply (.clk, .enable, .a(difference), .b(late_w), .out(out_y));
    safe_delay #(.WIDTH(W), .CYCLES(MUL - 1)) delay (.clk, .enable, .in(half), .out(out_x));
    always_ff @(posedge clk)
      if (enable) begin
        late_w <= w;
        half   <= (sum >> 1) + (sum[0] ? W'((Q + 1) / 2) : '0);
      end
  end else begin : cooley_tukey
    logic [W-1:0] product, late_x;
    safe_modmul #(.Q(Q)) multiply (.clk, .enable, .a(y), .b(w), .out(product));
    safe_delay #(.WIDTH(W), .CYCLES(MUL)) delay (.clk, .enable, .in(x), .out(late_x));
    safe_modadd #(.Q(Q)) add (.clk, .enable, .a(late_x), .b(product), .out(out_x));
    safe_modadd #(.Q(Q), .SUBTRACT(1)) subtract (
        .clk, .enable, .a(late_x), .b(product), .out(out_y)
    );
  end
endmodule
