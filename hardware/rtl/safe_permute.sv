`include "safe_ring.svh"

// MultMono and Automorph: X^shift c(X^power) for a base-ring ciphertext c and an odd power.
//
// Coefficient i goes to shift + i power modulo 2N, where X^N is -1. One half of a ping-pong buffer is
// written in that order while the other is read in the natural one.
module safe_permute #(
    `SAFE_RING_PARAMETERS
) (
    input  logic           clk,
    input  logic           reset,
    input  logic [ LOGN:0] power,  // both are read with a ciphertext's coefficients
    input  logic [ LOGN:0] shift,
    input  logic           in_valid,
    output logic           in_ready,
    input  logic [4*W-1:0] in_data,
    output logic           out_valid,
    input  logic           out_ready,
    output logic [4*W-1:0] out_data
);
  // Above the index of a coefficient, these count ciphertexts modulo 4. The low bit picks the half.
  logic [LOGN+1:0] taken, fetched;
  logic [1:0] written;
  logic [LOGN:0] next, write_address;
  logic [4*W-1:0] write_data;
  logic write, can_fetch, enable;

  wire take = in_valid && in_ready;
  wire filled = written != fetched[LOGN+:2];
  wire [LOGN:0] target = taken[LOGN-1:0] == 0 ? shift : next;

  assign in_ready = (taken[LOGN+:2] ^ fetched[LOGN+:2]) != 2'b10;

  always_ff @(posedge clk) begin
    if (reset) {taken, fetched, written, write} <= 0;
    else begin
      write   <= take;
      written <= taken[LOGN+:2];
      if (take) taken <= taken + 1;
      if (filled && can_fetch) fetched <= fetched + 1;
    end
    if (take) begin
      next <= target + power;
      write_address <= {taken[LOGN], target[LOGN-1:0]};
    end
  end

  safe_negate #(`SAFE_RING) sign (
      .clk, .enable(take), .negate(target[LOGN]), .in(in_data), .out(write_data)
  );
  safe_ram #(.WIDTH(4 * W), .DEPTH(2 * N)) ram (
      .clk, .write, .write_address, .write_data,
      .read(enable), .read_address(fetched[LOGN:0]), .read_data(out_data)
  );
  safe_stages stages (
      .clk, .reset, .in_valid(filled), .in_ready(can_fetch), .out_valid, .out_ready, .enable
  );
endmodule
