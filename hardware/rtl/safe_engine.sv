`include "safe_ring.svh"

// One compute engine: the paper's Algorithm 3, from a packet in to a packet out. The datapath is held
// in reset between jobs, so a job that is cleared or fails leaves nothing behind.
module safe_engine #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4,
    parameter int PARTS = 4,
    parameter logic [31:0] BUILD = 0
) (
    input  logic         clk,
    input  logic         reset,
    input  logic         write,
    input  logic [  2:0] write_register,
    input  logic [ 31:0] write_data,
    output logic         writable,
    input  logic [  2:0] read_register,
    output logic [ 31:0] read_data,
    output logic         done,
    input  logic         in_valid,
    output logic         in_ready,
    input  logic [255:0] in_data,
    input  logic         in_last,
    output logic         out_valid,
    input  logic         out_ready,
    output logic [255:0] out_data,
    output logic         out_last
);
  logic running, discarding, keys, out_of_range, too_short, too_long, loaded, loader_ready, store;
  logic plain_valid, plain_ready, product_valid, product_ready, leaf_valid, leaf_ready;
  logic root_valid, root_ready, result_valid;
  logic [3:0] last_part, first_level, last_level;
  logic [LOGN-1:0] last_leaf;
  logic [LOGN+4:0] store_address;
  logic [2*WF-1:0] store_data;
  logic [31:0] plain;
  logic [4*W-1:0] product, leaf, root, result;

  wire idle = !running;
  wire packet_ends = in_valid && in_ready && in_last;
  wire job_ends = keys ? loaded : out_valid && out_ready && out_last;

  assign in_ready = loader_ready || discarding;
  assign out_valid = result_valid && running;
  assign out_data = {
    56'd0, 40'(result[3*W+:W]), 40'(result[2*W+:W]), 40'd0, 40'(result[W+:W]), 40'(result[0+:W])
  };

  safe_control #(.LOGN(LOGN), .PARTS(PARTS), .BUILD(BUILD)) control (.*);
  safe_loader #(`SAFE_RING) loader (
      .clk, .reset(idle), .keys, .last_part, .last_leaf,
      .in_valid, .in_ready(loader_ready), .in_data, .in_last,
      .out_of_range, .too_short, .too_long, .finished(loaded), .store, .store_address, .store_data,
      .out_valid(plain_valid), .out_ready(plain_ready), .out_data(plain)
  );
  safe_inner_product #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES), .PARTS(PARTS)) inner_product (
      .clk, .reset(idle), .store(store && !keys), .store_address, .store_data,
      .last_part, .halvings(last_level - first_level),
      .in_valid(plain_valid), .in_ready(plain_ready), .in_data(plain),
      .out_valid(product_valid), .out_ready(product_ready), .out_data(product)
  );
  /* verilator lint_off PINCONNECTEMPTY */
  safe_extract #(`SAFE_RING) extract (
      .clk, .reset(idle), .level(first_level),
      .in_valid(product_valid), .in_ready(product_ready), .in_data(product),
      .out_valid(leaf_valid), .out_ready(leaf_ready), .out_data(leaf), .out_last()
  );
  /* verilator lint_on PINCONNECTEMPTY */
  safe_pack #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES)) pack (
      .clk, .reset(idle), .store(store && keys), .store_address, .store_data,
      .first_level, .last_level, .last_leaf,
      .in_valid(leaf_valid), .in_ready(leaf_ready), .in_data(leaf),
      .out_valid(root_valid), .out_ready(root_ready), .out_data(root)
  );
  // A tree of fewer than N results leaves other sums in the places between them.
  safe_extract #(`SAFE_RING) drop (
      .clk, .reset(idle), .level(last_level),
      .in_valid(root_valid), .in_ready(root_ready), .in_data(root),
      .out_valid(result_valid), .out_ready, .out_data(result), .out_last
  );
endmodule
