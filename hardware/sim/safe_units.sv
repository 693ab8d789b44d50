`include "safe_ring.svh"

// A test bench: each unit alone, behind the accelerator's ports, so that one harness drives both.
// Register 0 picks the unit, and registers 1 to 3 are its arguments. host/tests/units.rs has the list.
module safe_units #(
    `SAFE_RING_PARAMETERS,
    parameter int ENGINES = 1,
    // Adds what is slow to compile: other butterfly counts, the key switch and the tree.
    parameter bit LARGE = 1
) (
    `include "safe_ports.svh"
);
  /* verilator lint_off PINCONNECTEMPTY */
  localparam int MODMUL = 0, MODADD = 1, MULTPOLY = 2, ACCUMULATE = 3, RESCALE = 4, EXTRACT = 5;
  localparam int PERMUTE = 6, DIGITS = 7, KEYSWITCH = 8, PACK = 9, STORE = 10, NTT = 16, UNITS = 32;

  wire clk = aclk;
  wire reset = !aresetn;
  logic [4:0] unit;
  logic [LOGN:0] first, second, third;

  assign {s_axil_wready, s_axil_bresp} = {s_axil_awready, 2'b00};
  assign {s_axil_arready, s_axil_rvalid, s_axil_rresp} = 4'b1100;
  assign s_axil_rdata = LOGN;
  assign {irq, m_axis_tlast} = 0;

  always_ff @(posedge clk) begin
    s_axil_awready <= !reset && s_axil_awvalid && s_axil_wvalid && !s_axil_awready;
    s_axil_bvalid  <= !reset && (s_axil_awready || s_axil_bvalid && !s_axil_bready);
    if (s_axil_awready)
      case (s_axil_awaddr[3:2])
        0: unit <= s_axil_wdata[4:0];
        1: first <= s_axil_wdata[LOGN:0];
        2: second <= s_axil_wdata[LOGN:0];
        3: third <= s_axil_wdata[LOGN:0];
      endcase
  end

  // A unit's output is in the full ring, or if BASE has its bit, in the base ring.
  localparam logic [UNITS-1:0] BASE =
      1 << RESCALE | 1 << EXTRACT | 1 << PERMUTE | 1 << KEYSWITCH | 1 << PACK;
  wire [UNITS-1:0] offered = UNITS'(s_axis_tvalid) << unit;
  wire out_ready = m_axis_tready;
  /* verilator lint_off UNDRIVEN */
  wire ready[UNITS], valid[UNITS];
  wire [2*WF-1:0] fulls[UNITS];
  wire [4*W-1:0] bases[UNITS];
  /* verilator lint_on UNDRIVEN */
  logic [2*WF-1:0] full;
  wire [4*W-1:0] base = {full[WF+:2*W], full[0+:2*W]};
  wire [2*WF-1:0] result =
      BASE[unit] ? {WF'(bases[unit][2*W+:2*W]), WF'(bases[unit][0+:2*W])} : fulls[unit];

  assign s_axis_tready = ready[unit];
  assign m_axis_tvalid = valid[unit];
  assign m_axis_tdata[255:240] = 0;

  logic multiplying, adding, store;
  logic [LOGN+4:0] store_address;
  logic [2*WF-1:0] store_data, products, sums;
  assign {fulls[MODMUL], fulls[MODADD]} = {products, sums};

  for (genvar r = 0; r < 6; r++) begin : lanes
    localparam logic [63:0] Q = `SAFE_PRIME(r % 3);
    localparam int WQ = $clog2(Q);
    localparam int AT = r / 3 * WF + r % 3 * W;
    wire [WQ-1:0] x = full[r%3*W+:WQ], y = full[WF+r%3*W+:WQ];

    assign full[AT+:WQ] = s_axis_tdata[40*r+:WQ];
    assign m_axis_tdata[40*r+:40] = 40'(result[AT+:WQ]);
    safe_modmul #(.Q(Q)) modmul (
        .clk, .enable(multiplying), .a(r < 3 ? x : y), .b(r < 3 ? y : x), .out(products[AT+:WQ])
    );
    safe_modadd #(.Q(Q), .SUBTRACT(r >= 3)) modadd (
        .clk, .enable(adding), .a(x), .b(y), .out(sums[AT+:WQ])
    );
  end

  `define STREAMS(id) \
      .clk, .reset, .in_valid(offered[id]), .in_ready(ready[id]), .out_valid(valid[id]), .out_ready

  safe_stages #(.CYCLES(`SAFE_MUL_CYCLES(2))) modmul_stages (`STREAMS(MODMUL), .enable(multiplying));
  safe_stages modadd_stages (`STREAMS(MODADD), .enable(adding));

  assign valid[STORE] = 0;
  safe_loader #(`SAFE_RING) loader (
      .clk, .reset(reset || unit != 5'(STORE)), .keys(1'b1), .last_part(4'd0), .last_leaf(LOGN'(0)),
      .in_valid(offered[STORE]), .in_ready(ready[STORE]), .in_data(s_axis_tdata), .in_last(1'b0),
      .out_of_range(), .too_short(), .too_long(), .finished(), .store, .store_address, .store_data,
      .out_valid(), .out_ready(1'b0), .out_data()
  );
  safe_multpoly #(`SAFE_RING, .TERMS(2), .ENTRIES(LOGN)) multpoly (
      `STREAMS(MULTPOLY), .store, .store_address, .store_data, .entry(first[3:0]), .entry_used(),
      .in_data(full), .out_data(fulls[MULTPOLY])
  );
  safe_accumulate #(`SAFE_RING) accumulate (
      `STREAMS(ACCUMULATE), .last_part(first[3:0]), .in_data(full), .out_data(fulls[ACCUMULATE])
  );
  safe_rescale #(`SAFE_RING) rescale (
      `STREAMS(RESCALE), .halvings(first[3:0]), .in_data(full), .out_data(bases[RESCALE])
  );
  safe_extract #(`SAFE_RING) extract (
      `STREAMS(EXTRACT), .level(first[3:0]), .in_data(base), .out_data(bases[EXTRACT]), .out_last()
  );
  safe_permute #(`SAFE_RING) permute (
      `STREAMS(PERMUTE), .power(first), .shift(second), .in_data(base), .out_data(bases[PERMUTE])
  );
  safe_digits #(`SAFE_RING) digits (
      `STREAMS(DIGITS), .in_data(base[0+:2*W]), .out_data(fulls[DIGITS])
  );

  for (genvar t = 0; t < 8; t++) begin : transforms
    if (LARGE || t / 2 == 2) begin : built
      logic [WF-1:0] transformed;
      assign fulls[NTT+t] = (2 * WF)'(transformed);
      safe_transform #(`SAFE_RING, .BUTTERFLIES(1 << t / 2), .INVERSE(t % 2 == 1)) transform (
          `STREAMS(NTT+t), .in_data(full[0+:WF]), .out_data(transformed)
      );
    end
  end

  if (LARGE) begin : switching
    safe_keyswitch #(`SAFE_RING) keyswitch (
        `STREAMS(KEYSWITCH), .store, .store_address, .store_data, .key(first[3:0]), .key_used(),
        .in_data(base[0+:2*W]), .out_data(bases[KEYSWITCH])
    );
    safe_pack #(`SAFE_RING) pack (
        `STREAMS(PACK), .store, .store_address, .store_data,
        .first_level(first[3:0]), .last_level(second[3:0]), .last_leaf(third[LOGN-1:0]),
        .in_data(base), .out_data(bases[PACK])
    );
  end
  /* verilator lint_on PINCONNECTEMPTY */
endmodule
