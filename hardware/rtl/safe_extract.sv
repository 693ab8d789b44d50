`include "safe_ring.svh"

// ExtractLWEs. A ciphertext of `level` has its results at the multiples of N / 2^level. Their LWE
// ciphertexts share all of a and take one coefficient of b each, so the rest of b is dropped.
module safe_extract #(
    `SAFE_RING_PARAMETERS
) (
    input  logic           clk,
    input  logic           reset,
    input  logic [    3:0] level,
    input  logic           in_valid,
    output logic           in_ready,
    input  logic [4*W-1:0] in_data,
    output logic           out_valid,
    input  logic           out_ready,
    output logic [4*W-1:0] out_data,
    output logic           out_last
);
  logic enable;
  logic [LOGN-1:0] index;
  wire wanted = LOGN'(index << level) == 0;

  safe_stages stages (.*);

  always_ff @(posedge clk) begin
    if (reset) index <= 0;
    else if (in_valid && in_ready) index <= index + 1;
    if (enable) begin
      out_data <= {in_data[2*W+:2*W], wanted ? in_data[0+:2*W] : (2 * W)'(0)};
      out_last <= &index;
    end
  end
endmodule
