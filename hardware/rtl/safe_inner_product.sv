`include "safe_ring.svh"

// InnerProduct: each run of `last_part + 1` plaintexts times the parts of the stored vector, summed
// and rescaled. A plaintext's coefficients are signed 32-bit integers.
module safe_inner_product #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4,
    parameter int PARTS = 4
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            store,
    input  logic [LOGN+4:0] store_address,
    input  logic [2*WF-1:0] store_data,
    input  logic [     3:0] last_part,
    input  logic [     3:0] halvings,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [    31:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [ 4*W-1:0] out_data
);
  logic enable, part_used, plain_valid, plain_ready, factor_valid, factor_ready;
  logic product_valid, product_ready, sum_valid, sum_ready, wide_valid, wide_ready;
  logic [3:0] part;
  logic [WF-1:0] plain, factor;
  logic [2*WF-1:0] product, sum, wide;

  safe_stages stages (
      .clk, .reset, .in_valid, .in_ready, .out_valid(plain_valid), .out_ready(plain_ready), .enable
  );
  for (genvar i = 0; i < 3; i++) begin : prime
    localparam logic [63:0] Q = `SAFE_PRIME(i);
    localparam int WQ = $clog2(Q);
    always_ff @(posedge clk)
      if (enable) plain[i*W+:WQ] <= WQ'(in_data) + (in_data[31] ? WQ'(Q - (64'd1 << 32)) : '0);
  end

  always_ff @(posedge clk)
    if (reset) part <= 0;
    else if (part_used) part <= part == last_part ? 0 : part + 1;

  safe_transform #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES)) forward (
      .clk, .reset, .in_valid(plain_valid), .in_ready(plain_ready), .in_data(plain),
      .out_valid(factor_valid), .out_ready(factor_ready), .out_data(factor)
  );
  safe_multpoly #(`SAFE_RING, .ENTRIES(PARTS)) multpoly (
      .clk, .reset, .store, .store_address, .store_data, .entry(part), .entry_used(part_used),
      .in_valid(factor_valid), .in_ready(factor_ready), .in_data(factor),
      .out_valid(product_valid), .out_ready(product_ready), .out_data(product)
  );
  safe_accumulate #(`SAFE_RING) accumulate (
      .clk, .reset, .last_part,
      .in_valid(product_valid), .in_ready(product_ready), .in_data(product),
      .out_valid(sum_valid), .out_ready(sum_ready), .out_data(sum)
  );
  safe_transform #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES), .INVERSE(1), .POLYS(2)) inverse (
      .clk, .reset, .in_valid(sum_valid), .in_ready(sum_ready), .in_data(sum),
      .out_valid(wide_valid), .out_ready(wide_ready), .out_data(wide)
  );
  safe_rescale #(`SAFE_RING) rescale (
      .clk, .reset, .halvings, .in_valid(wide_valid), .in_ready(wide_ready), .in_data(wide),
      .out_valid, .out_ready, .out_data
  );
endmodule
