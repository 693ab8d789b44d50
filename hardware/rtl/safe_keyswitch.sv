`include "safe_ring.svh"

// KeySwitch: a base-ring polynomial's digits times a key, divided by the special prime.
// It holds up to six polynomials, three in each transform.
module safe_keyswitch #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            store,
    input  logic [LOGN+4:0] store_address,
    input  logic [2*WF-1:0] store_data,
    input  logic [     3:0] key,       // for the oldest polynomial that has not yet used one
    output logic            key_used,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [ 2*W-1:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [ 4*W-1:0] out_data
);
  logic digit_valid, digit_ready, factor_valid, factor_ready;
  logic product_valid, product_ready, wide_valid, wide_ready;
  logic [2*WF-1:0] digit, factor, product, wide;

  safe_digits #(`SAFE_RING) digits (
      .clk, .reset, .in_valid, .in_ready, .in_data,
      .out_valid(digit_valid), .out_ready(digit_ready), .out_data(digit)
  );
  safe_transform #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES), .POLYS(2)) forward (
      .clk, .reset, .in_valid(digit_valid), .in_ready(digit_ready), .in_data(digit),
      .out_valid(factor_valid), .out_ready(factor_ready), .out_data(factor)
  );
  safe_multpoly #(`SAFE_RING, .TERMS(2), .ENTRIES(LOGN)) multpoly (
      .clk, .reset, .store, .store_address, .store_data, .entry(key), .entry_used(key_used),
      .in_valid(factor_valid), .in_ready(factor_ready), .in_data(factor),
      .out_valid(product_valid), .out_ready(product_ready), .out_data(product)
  );
  safe_transform #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES), .INVERSE(1), .POLYS(2)) inverse (
      .clk, .reset, .in_valid(product_valid), .in_ready(product_ready), .in_data(product),
      .out_valid(wide_valid), .out_ready(wide_ready), .out_data(wide)
  );
  safe_rescale #(`SAFE_RING, .MOST_HALVINGS(0)) rescale (
      .clk, .reset, .halvings(4'd0), .in_valid(wide_valid), .in_ready(wide_ready), .in_data(wide),
      .out_valid, .out_ready, .out_data
  );
endmodule
