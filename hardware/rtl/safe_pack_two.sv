`include "safe_ring.svh"

// PackTwoLWEs (the paper's Algorithm 2), as a pipeline of several pairs. For ciphertexts of `level`,
// with s = N / 2^(level + 1) and the automorphism t: X -> X^(2^(level + 1) + 1), it gives
//
//     (left + X^s right) + KeySwitch(t(left - X^s right)).
//
// The paper prints s as N / 2 at every level, which is right only at the first.
//
// So that `right` can stream in order, `left` comes rotated: its coefficient (i + s) mod N beside
// coefficient i of `right`. Up to sign, that is l = left / X^s. The sum is then X^s (l + right), and
// as t(X^s) = -X^s, the image is X^(s + N) t(l - right).
module safe_pack_two #(
    `SAFE_RING_PARAMETERS,
    parameter int BUTTERFLIES = 4
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            store,
    input  logic [LOGN+4:0] store_address,
    input  logic [2*WF-1:0] store_data,
    input  logic [     3:0] key,
    output logic            key_used,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [     3:0] level,
    input  logic            alone,    // `right` is a left one that has no partner
    input  logic            wrapped,  // i + s has passed N
    input  logic [ 4*W-1:0] left,
    input  logic [ 4*W-1:0] right,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [ 4*W-1:0] out_data
);
  logic enable, pair_valid, plus_ready, minus_ready, late_alone;
  logic [3:0] late_level;
  logic [4*W-1:0] signed_left, late_right, plus, minus;

  wire pair_ready = plus_ready && minus_ready;
  wire [LOGN:0] shift = late_alone ? '0 : (LOGN + 1)'(N / 2) >> late_level;
  wire [LOGN:0] power = (LOGN + 1)'(2) << late_level | 1;

  safe_stages #(.CYCLES(2)) stages (
      .clk, .reset, .in_valid, .in_ready, .out_valid(pair_valid), .out_ready(pair_ready), .enable
  );
  safe_delay #(.WIDTH(5), .CYCLES(2)) delay (
      .clk, .enable, .in({alone, level}), .out({late_alone, late_level})
  );
  safe_negate #(`SAFE_RING) sign (
      .clk, .enable, .negate(wrapped && !alone), .in(alone ? right : left), .out(signed_left)
  );
  always_ff @(posedge clk) if (enable) late_right <= alone ? '0 : right;
  safe_add #(`SAFE_RING) add (.clk, .enable, .a(signed_left), .b(late_right), .out(plus));
  safe_add #(`SAFE_RING, .SUBTRACT(1)) subtract (
      .clk, .enable, .a(signed_left), .b(late_right), .out(minus)
  );

  logic sum_valid, image_valid, switch_ready, carry_ready;
  logic [4*W-1:0] sum, image;
  wire moved = sum_valid && image_valid && switch_ready && carry_ready;

  safe_permute #(`SAFE_RING) multmono (
      .clk, .reset, .power((LOGN + 1)'(1)), .shift,
      .in_valid(pair_valid && pair_ready), .in_ready(plus_ready), .in_data(plus),
      .out_valid(sum_valid), .out_ready(moved), .out_data(sum)
  );
  safe_permute #(`SAFE_RING) automorph (
      .clk, .reset, .power, .shift({!late_alone, shift[LOGN-1:0]}),
      .in_valid(pair_valid && pair_ready), .in_ready(minus_ready), .in_data(minus),
      .out_valid(image_valid), .out_ready(moved), .out_data(image)
  );

  // The image's a goes through the key switch. All else waits for it in a queue of four ciphertexts.
  logic carry_enable, carry_valid, queue_ready, queued_valid, switched_valid, out_enable, can_join;
  logic [4*W-1:0] carry, queued, switched;
  wire both = queued_valid && switched_valid;

  safe_keyswitch #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES)) keyswitch (
      .clk, .reset, .store, .store_address, .store_data, .key, .key_used,
      .in_valid(moved), .in_ready(switch_ready), .in_data(image[2*W+:2*W]),
      .out_valid(switched_valid), .out_ready(both && can_join), .out_data(switched)
  );
  safe_stages carry_stages (
      .clk, .reset, .in_valid(moved), .in_ready(carry_ready),
      .out_valid(carry_valid), .out_ready(queue_ready), .enable(carry_enable)
  );
  safe_add #(`SAFE_RING) add_image (
      .clk, .enable(carry_enable), .a(sum), .b((4 * W)'(image[0+:2*W])), .out(carry)
  );
  safe_fifo #(.WIDTH(4 * W), .LOG_DEPTH(LOGN + 2)) queue (
      .clk, .reset, .in_valid(carry_valid), .in_ready(queue_ready), .in_data(carry),
      .out_valid(queued_valid), .out_ready(both && can_join), .out_data(queued)
  );
  safe_stages out_stages (
      .clk, .reset, .in_valid(both), .in_ready(can_join), .out_valid, .out_ready,
      .enable(out_enable)
  );
  safe_add #(`SAFE_RING) add_switched (
      .clk, .enable(out_enable), .a(queued), .b(switched), .out(out_data)
  );
endmodule
