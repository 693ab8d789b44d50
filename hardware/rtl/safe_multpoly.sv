`include "safe_ring.svh"

// MultPoly: the sum of TERMS (1 or 2) polynomials, each times a stored ciphertext, as evaluations.
// The store holds ENTRIES such sets, times the Montgomery radix: the vector's parts, or the keys.
module safe_multpoly #(
    `SAFE_RING_PARAMETERS,
    parameter int TERMS = 1,
    parameter int ENTRIES = 4
) (
    input  logic                clk,
    input  logic                reset,
    input  logic                store,
    input  logic [    LOGN+4:0] store_address,  // (entry TERMS + term) N + index
    input  logic [    2*WF-1:0] store_data,
    input  logic [         3:0] entry,
    output logic                entry_used,     // with the last evaluation of a polynomial
    input  logic                in_valid,
    output logic                in_ready,
    input  logic [TERMS*WF-1:0] in_data,
    output logic                out_valid,
    input  logic                out_ready,
    output logic [    2*WF-1:0] out_data
);
  localparam int ADDRESS = $clog2(ENTRIES * N);

  logic enable;
  logic [LOGN-1:0] index;
  logic [TERMS*WF-1:0] factors;
  wire [2*WF-1:0] stored[TERMS];
  wire [4:0] store_poly = store_address[LOGN+:5];

  assign entry_used = in_valid && in_ready && &index;

  safe_stages #(.CYCLES(`SAFE_MUL_CYCLES(2) + TERMS)) stages (.*);

  always_ff @(posedge clk) begin
    if (reset) index <= 0;
    else if (in_valid && in_ready) index <= index + 1;
    if (enable) factors <= in_data;
  end

  for (genvar t = 0; t < TERMS; t++) begin : term
    safe_ram #(.WIDTH(2 * WF), .DEPTH(ENTRIES * N)) ram (
        .clk, .write(store && (TERMS == 1 || store_poly[0] == t)), .write_data(store_data),
        .write_address(ADDRESS'({store_poly >> (TERMS - 1), store_address[LOGN-1:0]})),
        .read(enable), .read_address(ADDRESS'({entry, index})), .read_data(stored[t])
    );
  end

  for (genvar r = 0; r < 6; r++) begin : residue
    localparam logic [63:0] Q = `SAFE_PRIME(r % 3);
    localparam int WQ = $clog2(Q);
    localparam int AT = r / 3 * WF + r % 3 * W;
    wire [WQ-1:0] products[TERMS];

    for (genvar t = 0; t < TERMS; t++) begin : term
      safe_modmul #(.Q(Q)) multiply (
          .clk, .enable, .a(factors[t*WF+r%3*W+:WQ]), .b(stored[t][AT+:WQ]), .out(products[t])
      );
    end

    if (TERMS == 1) begin : alone
      assign out_data[AT+:WQ] = products[0];
    end else begin : summed
      safe_modadd #(.Q(Q)) add (
          .clk, .enable, .a(products[0]), .b(products[1]), .out(out_data[AT+:WQ])
      );
    end
  end
endmodule
