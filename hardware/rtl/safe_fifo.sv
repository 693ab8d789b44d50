// A queue of 2^LOG_DEPTH words.
module safe_fifo #(
    parameter int WIDTH = 140,
    parameter int LOG_DEPTH = 14
) (
    input  logic             clk,
    input  logic             reset,
    input  logic             in_valid,
    output logic             in_ready,
    input  logic [WIDTH-1:0] in_data,
    output logic             out_valid,
    input  logic             out_ready,
    output logic [WIDTH-1:0] out_data
);
  logic [LOG_DEPTH:0] written, fetched;
  logic can_fetch, enable;
  wire filled = written != fetched;
  wire write = in_valid && in_ready;

  assign in_ready = (written ^ fetched) != 1 << LOG_DEPTH;

  safe_stages stages (
      .clk, .reset, .in_valid(filled), .in_ready(can_fetch), .out_valid, .out_ready, .enable
  );
  safe_ram #(.WIDTH(WIDTH), .DEPTH(1 << LOG_DEPTH)) ram (
      .clk, .write, .write_address(written[LOG_DEPTH-1:0]), .write_data(in_data),
      .read(enable), .read_address(fetched[LOG_DEPTH-1:0]), .read_data(out_data)
  );

  always_ff @(posedge clk)
    if (reset) {written, fetched} <= 0;
    else begin
      if (write) written <= written + 1;
      if (filled && can_fetch) fetched <= fetched + 1;
    end
endmodule
