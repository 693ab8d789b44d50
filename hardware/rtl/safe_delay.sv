// A shift register.
module safe_delay #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 1
) (
    input  logic             clk,
    input  logic             enable,
    input  logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
  (* mem2reg *) logic [WIDTH-1:0] taps[CYCLES];

  always_ff @(posedge clk)
    if (enable) begin
      taps[0] <= in;
      for (int i = 1; i < CYCLES; i++) taps[i] <= taps[i-1];
    end

  assign out = taps[CYCLES-1];
endmodule
