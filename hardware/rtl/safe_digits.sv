`include "safe_ring.svh"

// The two digits of a base-ring polynomial: its centred residues, each as an element of the full ring.
module safe_digits #(
    `SAFE_RING_PARAMETERS
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [ 2*W-1:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [2*WF-1:0] out_data
);
  logic enable;
  safe_stages stages (.*);

  for (genvar r = 0; r < 6; r++) begin : residue
    localparam logic [63:0] FROM = `SAFE_PRIME(r / 3);
    localparam logic [63:0] TO = `SAFE_PRIME(r % 3);
    localparam int WQ = $clog2(TO);
    wire [W-1:0] x = in_data[r/3*W+:W];

    always_ff @(posedge clk)
      if (enable) out_data[r/3*WF+r%3*W+:WQ] <= WQ'(x) + (x > W'(FROM / 2) ? WQ'(TO - FROM) : '0);
  end
endmodule
