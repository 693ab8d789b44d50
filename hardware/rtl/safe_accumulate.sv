`include "safe_ring.svh"

// The accumulation buffer: sums each run of `last_part + 1` ciphertexts of the full ring.
module safe_accumulate #(
    `SAFE_RING_PARAMETERS
) (
    input  logic            clk,
    input  logic            reset,
    input  logic [     3:0] last_part,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [2*WF-1:0] in_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [2*WF-1:0] out_data
);
  logic enable, summed, opens, closes;
  logic [3:0] part;
  logic [LOGN-1:0] index, sum_index;
  logic [2*WF-1:0] term, so_far;

  assign out_valid = summed && closes;

  always_ff @(posedge clk) begin
    if (reset) {part, index} <= 0;
    else if (in_valid && in_ready) begin
      index <= index + 1;
      if (&index) part <= part == last_part ? 0 : part + 1;
    end
    if (enable) begin
      opens <= part == 0;
      term  <= in_data;
    end
  end

  safe_stages #(.CYCLES(2)) stages (
      .clk, .reset, .in_valid, .in_ready, .enable,
      .out_valid(summed), .out_ready(out_ready || !closes)
  );
  safe_delay #(.WIDTH(LOGN + 1), .CYCLES(2)) delay (
      .clk, .enable, .in({part == last_part, index}), .out({closes, sum_index})
  );
  safe_ram #(.WIDTH(2 * WF), .DEPTH(N)) ram (
      .clk, .write(summed && !closes), .write_address(sum_index), .write_data(out_data),
      .read(enable), .read_address(index), .read_data(so_far)
  );
  safe_add #(`SAFE_RING, .PRIMES(3)) add (
      .clk, .enable, .a(term), .b(opens ? '0 : so_far), .out(out_data)
  );
endmodule
