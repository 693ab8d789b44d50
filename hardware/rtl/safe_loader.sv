`include "safe_ring.svh"

// Reads a job's packet: ciphertexts to store (the keys, or the vector), and then a product's
// plaintexts, eight coefficients a beat. It checks each beat as it takes it.
module safe_loader #(
    `SAFE_RING_PARAMETERS
) (
    input  logic            clk,
    input  logic            reset,
    input  logic            keys,
    input  logic [     3:0] last_part,
    input  logic [LOGN-1:0] last_leaf,
    input  logic            in_valid,
    output logic            in_ready,
    input  logic [   255:0] in_data,
    input  logic            in_last,
    output logic            out_of_range,
    output logic            too_short,
    output logic            too_long,
    output logic            finished,  // the packet is over, and all of it stored
    output logic            store,
    output logic [LOGN+4:0] store_address,
    output logic [2*WF-1:0] store_data,
    output logic            out_valid,
    input  logic            out_ready,
    output logic [    31:0] out_data
);
  localparam int MUL = `SAFE_MUL_CYCLES(2);

  logic plaintexts, over, in_range, enable, can_store;
  logic [4:0] poly;
  logic [LOGN-1:0] index, leaf;

  wire [4:0] last_poly = keys ? 5'(2 * LOGN - 1) : 5'(last_part);
  wire ends_run = &index && poly == last_poly;
  wire ends_packet = ends_run && (keys || plaintexts && leaf == last_leaf);
  wire take = in_valid && in_ready;

  // A beat of plaintext stays on the bus until its last coefficient is taken.
  assign in_ready = !reset && !over && (plaintexts ? out_ready && &index[2:0] : can_store);
  assign out_valid = in_valid && plaintexts && !over;
  assign out_data = in_data[32*index[2:0]+:32];
  assign out_of_range = take && !plaintexts && !in_range;
  assign too_short = take && in_last && !ends_packet;
  assign too_long = take && !in_last && ends_packet;
  assign finished = over && !enable;

  always_ff @(posedge clk)
    if (reset) {plaintexts, over, poly, index, leaf} <= 0;
    else if (plaintexts ? out_valid && out_ready : take) begin
      index <= index + 1;
      if (&index) poly <= ends_run ? 0 : poly + 1;
      if (ends_run) plaintexts <= 1;
      if (ends_run && plaintexts) leaf <= leaf + 1;
      if (ends_packet) over <= 1;
    end

  safe_stages #(.CYCLES(MUL)) stages (
      .clk, .reset, .in_valid(in_valid && !plaintexts), .in_ready(can_store),
      .out_valid(store), .out_ready(1'b1), .enable
  );
  safe_delay #(.WIDTH(LOGN + 5), .CYCLES(MUL)) delay (
      .clk, .enable, .in({poly, index}), .out(store_address)
  );
  safe_intake #(`SAFE_RING) intake (.clk, .enable, .beat(in_data), .in_range, .out(store_data));
endmodule
