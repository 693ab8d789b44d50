`include "safe_ring.svh"

// PackLWEs (the paper's Algorithm 1): a reduction tree on one PackTwoLWEs pipeline.
//
// Ciphertexts come from two sources: leaves, of `first_level`, and nodes, out of the pipeline. One of
// `last_level` is the result. Any other waits in the reduce buffer if its level's place is free, and
// otherwise is merged with the one there. The last of a level, if it has no partner, is merged alone.
// Nodes go ahead of leaves.
module safe_pack #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            store,
    input  logic [LOGN+4:0] store_address,
    input  logic [2*WF-1:0] store_data,
    input  logic [     3:0] first_level,
    input  logic [     3:0] last_level,
    input  logic [LOGN-1:0] last_leaf,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [ 4*W-1:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [ 4*W-1:0] out_data
);
  // The pipeline feeds itself, so it must never fill. While its oldest pair waits to come out, four
  // fit in its queue and a fifth in one half of the ping-pong buffers. That leaves the other half for
  // the next merge. A leaf's merge adds a pair; a node's replaces one.
  localparam logic [2:0] MOST_PAIRS = 5;

  // What is known of each pair in the pipeline: its level, and whether it holds the last leaf.
  (* mem2reg *) logic [3:0] levels[8];
  logic [7:0] lasts;
  logic [2:0] entered, keyed, left_pipeline;
  logic [15:0] waiting;
  logic [LOGN-1:0] leaf, leaf_index, node_index;
  logic leaf_turn, node_turn, node_valid, node_ready, merge_ready, key_used;
  logic [4*W-1:0] node;

  wire [3:0] node_level = levels[left_pipeline] + 1;
  wire leaf_last = leaf == last_leaf;
  wire node_last = lasts[left_pipeline];
  wire leaf_is_result = first_level == last_level;
  wire node_is_result = node_level == last_level;
  wire leaf_merges = !leaf_is_result && (waiting[first_level] || leaf_last);
  wire node_merges = !node_is_result && (waiting[node_level] || node_last);

  assign in_ready = leaf_is_result ? out_ready : !leaf_merges || leaf_turn && merge_ready;
  assign node_ready = node_is_result ? out_ready : !node_merges || node_turn && merge_ready;
  assign out_valid = leaf_is_result ? in_valid : node_valid && node_is_result;
  assign out_data = leaf_is_result ? in_data : node;

  wire idle = !leaf_turn && !node_turn;
  wire begin_node = idle && node_valid && node_merges;
  wire begin_leaf = idle && !begin_node && in_valid && leaf_merges
      && entered - left_pipeline < MOST_PAIRS;

  always_ff @(posedge clk)
    if (reset) begin
      {entered, keyed, left_pipeline, leaf, leaf_index, node_index, leaf_turn, node_turn} <= 0;
      waiting <= 0;
    end else begin
      if (begin_node || begin_leaf) begin
        {node_turn, leaf_turn} <= {begin_node, begin_leaf};
        levels[entered] <= begin_node ? node_level : first_level;
        lasts[entered] <= begin_node ? node_last : leaf_last;
        entered <= entered + 1;
      end
      if (key_used) keyed <= keyed + 1;
      if (in_valid && in_ready) begin
        leaf_index <= leaf_index + 1;
        if (&leaf_index) begin
          waiting[first_level] <= !leaf_merges;
          leaf <= leaf + 1;
          leaf_turn <= 0;
        end
      end
      if (node_valid && node_ready) begin
        node_index <= node_index + 1;
        if (&node_index) begin
          waiting[node_level] <= !node_merges;
          left_pipeline <= left_pipeline + 1;
          node_turn <= 0;
        end
      end
    end

  // The reduce buffer. Leaves have a memory to themselves, so that both sources can write at once.
  localparam int ADDRESS = $clog2((LOGN - 1) * N);
  logic enable, pair_valid, pair_ready, from_node, alone, wrapped;
  logic [3:0] pair_level;
  logic [4*W-1:0] left_leaf, left_node, right;

  wire [3:0] level = node_turn ? node_level : first_level;
  wire [LOGN-1:0] index = node_turn ? node_index : leaf_index;
  wire [LOGN:0] rotated = {1'b0, index} + ((LOGN + 1)'(N / 2) >> level);
  wire [3:0] place = levels[left_pipeline];

  safe_stages stages (
      .clk, .reset, .in_valid(node_turn ? node_valid : leaf_turn && in_valid),
      .in_ready(merge_ready), .out_valid(pair_valid), .out_ready(pair_ready), .enable
  );
  safe_ram #(.WIDTH(4 * W), .DEPTH(N)) leaves (
      .clk, .write(in_valid && !leaf_merges), .write_address(leaf_index), .write_data(in_data),
      .read(enable && leaf_turn), .read_address(rotated[LOGN-1:0]), .read_data(left_leaf)
  );
  safe_ram #(.WIDTH(4 * W), .DEPTH((LOGN - 1) * N)) nodes (
      .clk, .write(node_valid && !node_merges && !node_is_result), .write_data(node),
      .write_address(ADDRESS'({place, node_index})), .read(enable && node_turn),
      .read_address(ADDRESS'({place, rotated[LOGN-1:0]})), .read_data(left_node)
  );

  always_ff @(posedge clk)
    if (enable) begin
      {from_node, pair_level, alone, wrapped} <= {node_turn, level, !waiting[level], rotated[LOGN]};
      right <= node_turn ? node : in_data;
    end

  safe_pack_two #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES)) pack_two (
      .clk, .reset, .store, .store_address, .store_data, .key(levels[keyed]), .key_used,
      .in_valid(pair_valid), .in_ready(pair_ready), .level(pair_level), .alone, .wrapped,
      .left(from_node ? left_node : left_leaf), .right,
      .out_valid(node_valid), .out_ready(node_ready), .out_data(node)
  );
endmodule
