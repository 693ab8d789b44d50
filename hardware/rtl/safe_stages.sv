// The handshake of a pipeline whose registers all move on `enable`. An empty pipeline stands still.
module safe_stages #(
    parameter int CYCLES = 1
) (
    input  logic clk,
    input  logic reset,
    input  logic in_valid,
    output logic in_ready,
    output logic out_valid,
    input  logic out_ready,
    output logic enable
);
  logic [CYCLES-1:0] valid;

  assign out_valid = valid[CYCLES-1];
  assign in_ready = !out_valid || out_ready;
  assign enable = in_ready && (in_valid || valid != 0);

  always_ff @(posedge clk)
    if (reset) valid <= 0;
    else if (in_ready) valid <= CYCLES'({valid, in_valid});
endmodule
