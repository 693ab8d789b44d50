// Checks a product's mode and shape, and works out its tree, in one cycle.
module safe_shape #(
    parameter int LOGN  = 12,
    parameter int PARTS = 4
) (
    input  logic            clk,
    input  logic [    31:0] mode,
    input  logic [    31:0] rows,
    input  logic [    31:0] columns,
    output logic            known_mode,
    output logic            fits,
    output logic [     3:0] last_part,    // a row takes last_part + 1 plaintexts
    output logic [     3:0] first_level,  // a plaintext holds 2^first_level rows
    output logic [     3:0] last_level,   // the result has room for 2^last_level
    output logic [LOGN-1:0] last_leaf
);
  localparam int N = 1 << LOGN;
  localparam logic [31:0] VANILLA = 0, COMPRESSED = 1, CONCATENATED = 2;

  function automatic logic [3:0] bit_length(input logic [LOGN-1:0] x);
    bit_length = 0;
    for (int i = 0; i < LOGN; i++) if (x[i]) bit_length = 4'(i + 1);
  endfunction

  // Zero wraps round to a number that no mode takes.
  wire [31:0] last_row = rows - 1;
  wire [31:0] last_column = columns - 1;
  wire [3:0] level = mode == COMPRESSED ? 4'(LOGN) - bit_length(last_column[LOGN-1:0]) : 0;
  wire [3:0] row_bits = bit_length(last_row[LOGN-1:0]);

  always_ff @(posedge clk) begin
    known_mode <= mode <= CONCATENATED;
    fits <= last_row < N && (mode == VANILLA ? last_column < N
        : mode == COMPRESSED ? last_column < N / 2 : last_column >= N && last_column < PARTS * N);
    last_part <= last_column[LOGN+:4];
    first_level <= level;
    last_level <= row_bits > level ? row_bits : level;
    last_leaf <= last_row[LOGN-1:0] >> level;
  end
endmodule
