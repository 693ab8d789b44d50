`include "safe_ring.svh"

// The constant-geometry NTT (the paper's Algorithm 4) or its inverse, modulo one prime, of POLYS
// polynomials side by side. Evaluations are in bit-reversed order.
//
// Every forward stage reads coefficients j and j + N / 2 and writes 2j and 2j + 1; the inverse does
// the opposite. Coefficient i lies in bank i mod 2 BUTTERFLIES, with the banks' halves exchanged for
// i >= N / 2, so that either pattern meets each bank once.
//
// The first stage reads the inbox and the last writes the outbox; between them the two halves of the
// work memory take turns. So one polynomial loads and another leaves while a third is transformed.
module safe_ntt #(
    parameter int LOGN = 12,
    parameter logic [63:0] Q = `SAFE_Q0,
    parameter int BUTTERFLIES = 4,
    parameter bit INVERSE = 0,
    parameter int POLYS = 1,
    localparam int W = $clog2(Q)
) (
    input  logic               clk,
    input  logic               reset,
    input  logic               in_valid,
    output logic               in_ready,
    input  logic [POLYS*W-1:0] in_data,
    output logic               out_valid,
    input  logic               out_ready,
    output logic [POLYS*W-1:0] out_data
);
  localparam int BANKS = 2 * BUTTERFLIES;
  localparam int BANK = $clog2(BANKS);
  localparam int GROUP = LOGN - BANK;
  // From a read to its write: the memory, the operands' register and the butterfly.
  localparam int CYCLES = 3 + `SAFE_MUL_CYCLES(2);

  // A stage follows the last without a gap, and first needs a word half a stage after it was begun.
  if (BANKS != 1 << BANK || 1 << (GROUP - 1) <= CYCLES || Q % (64'd2 << LOGN) != 1) begin : unfit
    $error("BUTTERFLIES must be a power of two, at most N / 64, and a prime 1 modulo 2N");
  end

  function automatic logic [BANK-1:0] bank_of(input logic [LOGN-1:0] index);
    bank_of = BANK'(index) ^ (index[LOGN-1] ? BANK'(BUTTERFLIES) : '0);
  endfunction

  // Where one half of the banks keeps its share of a group of butterflies, in either pattern.
  function automatic logic [GROUP-1:0] address_of(input logic [GROUP-1:0] of_group,
                                                  input logic apart, input logic upper);
    address_of = apart ? {of_group[0] ^ upper, of_group[GROUP-1:1]} : of_group;
  endfunction

  logic [LOGN-1:0] in_index, out_index;
  logic [3:0] stage;
  logic [GROUP-1:0] group, write_group;
  logic [CYCLES-1:0] in_flight;
  logic [BANK-1:0] out_bank;
  logic loaded, outbox_taken, complete, can_unload, unload_enable;
  logic from_inbox, read_swap, to_outbox, write_half;

  wire first = stage == 0;
  wire last = stage == 4'(LOGN - 1);
  wire issue = group != 0 || (first ? loaded : !(last && outbox_taken));
  wire enable = issue || in_flight != 0;
  wire load = in_valid && in_ready;
  wire write = in_flight[CYCLES-1];
  wire write_swap = INVERSE ? write_group[0] : write_group[GROUP-1];

  assign in_ready = !loaded;

  always_ff @(posedge clk)
    if (reset) {in_index, out_index, stage, group, in_flight, loaded, outbox_taken, complete} <= 0;
    else begin
      in_flight <= {in_flight[CYCLES-2:0], issue};
      if (load) begin
        in_index <= in_index + 1;
        if (&in_index) loaded <= 1;
      end
      if (issue) begin
        group <= group + 1;
        if (&group) stage <= last ? 0 : stage + 1;
        if (&group && first) loaded <= 0;
        if (last) outbox_taken <= 1;
      end
      if (write && to_outbox && &write_group) complete <= 1;
      if (complete && can_unload) begin
        out_index <= out_index + 1;
        if (&out_index) {complete, outbox_taken} <= 0;
      end
    end

  always_ff @(posedge clk) begin
    from_inbox <= first;
    read_swap  <= INVERSE ? group[GROUP-1] : group[0];
    if (unload_enable) out_bank <= bank_of(out_index);
  end

  safe_delay #(.WIDTH(GROUP + 2), .CYCLES(CYCLES)) delay (
      .clk, .enable, .in({last, stage[0], group}), .out({to_outbox, write_half, write_group})
  );
  safe_stages unload (
      .clk, .reset, .in_valid(complete), .in_ready(can_unload), .out_valid, .out_ready,
      .enable(unload_enable)
  );

  logic [BUTTERFLIES*W-1:0] twiddles;
  safe_twiddles #(.LOGN(LOGN), .Q(Q), .BUTTERFLIES(BUTTERFLIES), .INVERSE(INVERSE)) roots (
      .clk, .enable, .stage(INVERSE ? 4'(LOGN - 1) - stage : stage), .group, .twiddles
  );

  for (genvar p = 0; p < POLYS; p++) begin : poly
    wire [W-1:0] fresh[BANKS], worked[BANKS], finished[BANKS], operands[BANKS], results[BANKS];

    for (genvar b = 0; b < BANKS; b++) begin : bank
      localparam int OTHER = b ^ BUTTERFLIES;
      wire [GROUP-1:0] read_address = address_of(group, !INVERSE, b >= BUTTERFLIES);
      wire [GROUP-1:0] write_address = address_of(write_group, INVERSE, b >= BUTTERFLIES);
      wire [W-1:0] write_data = write_swap ? results[OTHER] : results[b];
      logic [W-1:0] operand;

      safe_ram #(.WIDTH(W), .DEPTH(1 << GROUP)) inbox (
          .clk, .write(load && bank_of(in_index) == b), .write_address(in_index[LOGN-1:BANK]),
          .write_data(in_data[p*W+:W]), .read(first && issue), .read_address, .read_data(fresh[b])
      );
      safe_ram #(.WIDTH(W), .DEPTH(2 << GROUP)) work (
          .clk, .write, .write_address({write_half, write_address}), .write_data,
          .read(issue), .read_address({!stage[0], read_address}), .read_data(worked[b])
      );
      safe_ram #(.WIDTH(W), .DEPTH(1 << GROUP)) outbox (
          .clk, .write(write && to_outbox), .write_address, .write_data,
          .read(unload_enable), .read_address(out_index[LOGN-1:BANK]), .read_data(finished[b])
      );

      always_ff @(posedge clk)
        if (enable)
          operand <= from_inbox ? (read_swap ? fresh[OTHER] : fresh[b])
                                : (read_swap ? worked[OTHER] : worked[b]);
      assign operands[b] = operand;
    end

    for (genvar j = 0; j < BUTTERFLIES; j++) begin : lane
      safe_butterfly #(.Q(Q), .INVERSE(INVERSE)) butterfly (
          .clk, .enable, .w(twiddles[j*W+:W]),
          .x(operands[INVERSE ? 2*j : j]), .y(operands[INVERSE ? 2*j+1 : j+BUTTERFLIES]),
          .out_x(results[INVERSE ? j : 2*j]), .out_y(results[INVERSE ? j+BUTTERFLIES : 2*j+1])
      );
    end

    assign out_data[p*W+:W] = finished[out_bank];
  end
endmodule
