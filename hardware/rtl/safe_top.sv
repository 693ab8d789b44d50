`include "safe_ring.svh"

// The accelerator of "SAFE: A Scalable Homomorphic Encryption Accelerator for Vertical Federated
// Learning": independent engines behind one AXI4-Lite port, with 32 bytes of registers each.
module safe_top #(
    `SAFE_RING_PARAMETERS,
    parameter int ENGINES = 2,
    parameter int BUTTERFLIES = 4,  // in each NTT
    parameter int PARTS = 4  // the ciphertexts of the longest vector
) (
    `include "safe_ports.svh"
);
  localparam logic [1:0] OKAY = 2'b00, SLVERR = 2'b10;
  localparam logic [31:0] BUILD = {8'(ENGINES), 8'(PARTS), 8'(BUTTERFLIES), 8'(LOGN)};

  if (LOGN > 14 || PARTS < 1 || PARTS > 16 || ENGINES < 1 || ENGINES > 128) begin : unfit_size
    $error("LOGN may be at most 14, PARTS 1 to 16, and ENGINES 1 to 128");
  end
  if ($clog2(Q1) != W || WS < W || WS > 40) begin : unfit_primes
    $error("Q0 and Q1 must be equally wide, and QS from that wide to 40 bits");
  end

  wire reset = !aresetn;
  logic [ENGINES-1:0] written, addressed;
  logic [32*ENGINES-1:0] answers;
  logic [31:0] answer;

  for (genvar e = 0; e < ENGINES; e++) begin : engines
    logic writable;
    wire write = s_axil_awready && s_axil_awaddr[11:5] == e && s_axil_awaddr[1:0] == 0
        && &s_axil_wstrb;

    assign written[e]   = write && writable;
    assign addressed[e] = s_axil_araddr[11:5] == e && s_axil_araddr[1:0] == 0;

    safe_engine #(`SAFE_RING, .BUTTERFLIES(BUTTERFLIES), .PARTS(PARTS), .BUILD(BUILD)) engine (
        .clk(aclk), .reset, .done(irq[e]),
        .write, .write_register(s_axil_awaddr[4:2]), .write_data(s_axil_wdata), .writable,
        .read_register(s_axil_araddr[4:2]), .read_data(answers[32*e+:32]),
        .in_valid(s_axis_tvalid[e]), .in_ready(s_axis_tready[e]),
        .in_data(s_axis_tdata[256*e+:256]), .in_last(s_axis_tlast[e]),
        .out_valid(m_axis_tvalid[e]), .out_ready(m_axis_tready[e]),
        .out_data(m_axis_tdata[256*e+:256]), .out_last(m_axis_tlast[e])
    );
  end

  always_comb begin
    answer = 0;
    for (int e = 0; e < ENGINES; e++) if (addressed[e]) answer = answers[32*e+:32];
  end

  // A write is taken, address and data together, in the cycle after both are offered.
  assign s_axil_wready  = s_axil_awready;
  assign s_axil_arready = !s_axil_rvalid;

  always_ff @(posedge aclk) begin
    if (reset) {s_axil_awready, s_axil_bvalid, s_axil_rvalid} <= 0;
    else begin
      s_axil_awready <= s_axil_awvalid && s_axil_wvalid && !s_axil_awready && !s_axil_bvalid;
      s_axil_bvalid  <= s_axil_awready || s_axil_bvalid && !s_axil_bready;
      s_axil_rvalid  <= s_axil_rvalid ? !s_axil_rready : s_axil_arvalid;
    end
    if (s_axil_awready) s_axil_bresp <= written != 0 ? OKAY : SLVERR;
    if (s_axil_arready) {s_axil_rresp, s_axil_rdata} <= {addressed != 0 ? OKAY : SLVERR, answer};
  end
endmodule
